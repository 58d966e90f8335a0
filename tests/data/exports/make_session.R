# Writes session.RData from clean.csv: a data frame among the other things that a workspace holds.
survey <- read.csv("clean.csv", encoding = "UTF-8")
in_zurich <- survey$region != min(survey$region)
survey$started <- as.POSIXct(ifelse(in_zurich, "2024-02-01", "2024-01-01"), tz = "Europe/Zurich")
survey$arm <- structure(factor(1 - survey$treated), labels = c(treatment = 0, control = 1))
survey$group <- structure(1 - survey$treated, value.labels = c(control = "1", treatment = "0"))
survey$education <- ordered(c("low", "mid", "high")[survey$id %% 3 + 1], c("low", "mid", "high"))
survey$employed <- survey$id %% 5 < 2
survey$scores <- matrix(1, nrow(survey), 2)
survey$visits <- as.list(survey$id)
model <- lm(answer ~ treated, survey)
helper <- compiler::cmpfun(function(x) x + 1)
save(survey, model, helper, file = "session.RData")
