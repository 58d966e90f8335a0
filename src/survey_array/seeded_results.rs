//! Seeded studies and fits, with every digit. `make test-arm` compares them on two processors.

use super::{Answers, DrawnArray, SurveyArray, fit_each, likelihood_ratios, moment_tests};
use crate::answers::{AnswerModel, Family};
use crate::lanes::with_simd;
use crate::likelihood::{CriticalRoots, Quantity, Question, QuestionLayout};
use crate::random::{Distribution, Group};
use crate::simulation::Chunks;
use crate::statistics::{MomentTest, Statistic};
use crate::variance::Term;

/// The tables of 64 surveys with two treatment groups and a control group, and their width.
fn drawn(masses: &[f64], size: u32) -> (Vec<i64>, usize) {
    let group =
        |prevalence| Group::new(Distribution::Pmf(masses.to_vec()), prevalence, size).unwrap();
    let chunks = Chunks { key: [7; 32], replicates: 64, size: 64, first: 0, end: 1 };
    let drawn = DrawnArray::new(&[0.1, 0.6, 0.0].map(group), &chunks, &mut || Ok(())).unwrap();
    let (shape, mut counts) = (drawn.shape(), vec![0; drawn.shape().iter().product()]);
    drawn.write(shape, &mut counts, &mut || Ok(())).unwrap();
    (counts, shape[2])
}

fn print_fits(array: SurveyArray, answer_model: AnswerModel) {
    let question = Question { treatment: vec![0, 1], control: Some(2), answer_model };
    let layout = QuestionLayout::new(vec![question], 3).unwrap();
    let fits = with_simd!(simd => fit_each(simd, array, &layout, &mut || Ok(()))).unwrap();
    for survey in 0..array.surveys() {
        let parameters =
            [&fits.prevalence[0], &fits.prevalence[1], &fits.mean[0], &fits.dispersion[0]];
        println!("seeded: {answer_model:?} {survey} {:?}", parameters.map(|values| values[survey]));
    }
    let first = SurveyArray { counts: &array.counts[..3 * array.cells], ..array };
    let quantity = Quantity { population: 1, baseline: Some(0) };
    let interval = CriticalRoots { at_low_end: 1.96, at_high_end: -1.96 };
    let test = likelihood_ratios(first, &layout, quantity, &[interval], &mut || Ok(())).unwrap();
    println!("seeded: {answer_model:?} {test:?}");
}

#[test]
#[ignore = "it only prints"]
fn print_seeded_tests_and_fits() {
    let questions =
        [[0.97, 0.02, 0.005, 0.004, 0.001], [0.1, 0.3, 0.3, 0.2, 0.1], [0.4, 0.1, 0.05, 0.1, 0.35]];
    let families =
        [Family::Poisson, Family::NegativeBinomial, Family::Binomial, Family::BetaBinomial];
    for (masses, size) in
        questions.iter().flat_map(|masses| [5, 60, 5000].map(|size| (masses, size)))
    {
        let (counts, cells) = drawn(masses, size);
        let array = SurveyArray::new(&counts, 3, cells).unwrap();
        let test = MomentTest {
            statistic: Statistic::Corrected,
            terms: Term::DIFFERENCE.into(),
            estimators: Vec::new(),
        };
        let answers = Answers::Counts { caps: Vec::new() };
        let tests =
            with_simd!(simd => moment_tests(simd, array, &answers, &test, &mut || Ok(()))).unwrap();
        println!("seeded: {counts:?} {:?}", tests.statistic);
        for (family, top_code) in
            families.iter().flat_map(|&family| [(family, None), (family, Some(3))])
        {
            print_fits(array, AnswerModel { family, list_length: Some(4), top_code });
        }
    }
}
