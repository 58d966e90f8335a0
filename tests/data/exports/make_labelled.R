# Writes labelled.RData from clean.csv: what a workspace holds after haven has read an SPSS file.
clean <- read.csv("clean.csv", encoding = "UTF-8")
rows <- nrow(clean)
survey <- tibble::tibble(
  region = factor(c(clean$region, NA, "Zürich"), levels = c("Zürich", "Kraków")),
  treated = c(clean$treated == 1, TRUE, FALSE),
  answer = haven::labelled_spss(
    c(7 - clean$answer, 5, 9), setNames(c(7:1, 9), c(paste0(0:6, "-mal"), "k. A.")), na_values = 9
  ),
  wave = as.Date("2024-03-01") + c(rep(0, rows), NA, 1),
  comment = c(NA, rep("£", rows + 1))
)
other <- data.frame(id = 1:3)
weights <- c(1, 2)
save(survey, other, weights, file = "labelled.RData")
