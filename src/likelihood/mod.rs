//! Maximum likelihood for the prevalences and the neutral distributions of a survey.
//!
//! The paper's algorithm is in `em`. The default is a search for the global maximum, which is built
//! up in layers:
//!
//! - `loglik`: one question's log-likelihood and its derivatives at a point.
//! - `newton`: a climb to the nearest maximum along one parameter. Climbs can be nested.
//! - `profile`: the likelihood along one parameter, with the others maximised out.
//! - `peaks`: the highest of the peaks of such a profile.
//! - `global_search`: which profiles are searched, and over which ranges.
//! - `fitter`: whole surveys, with or without a hypothesis, and the likelihood-ratio statistic.
//!
//! `observed` applies these to a single survey, and `interval` inverts the test.

mod dispersion;
mod em;
mod fitter;
mod global_search;
mod interval;
mod layout;
mod loglik;
mod newton;
mod observed;
mod peaks;
mod profile;

pub use dispersion::{DispersionScratch, fit_dispersion};
pub use em::{EmSettings, fit_by_em};
pub use fitter::Fitter;
pub use interval::CriticalRoots;
pub use layout::{Parameters, Quantity, Question, QuestionLayout, at_boundary};
pub use observed::{ProfileLikelihood, SurveyFit, fit_survey};
