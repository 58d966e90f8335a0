"""The works that a methods paragraph may cite."""

_WORKS = {
    "Alexander and Govern 1994": "Alexander, R. A. and Govern, D. M. (1994). A new and simpler "
    "approximation for ANOVA under variance heterogeneity. Journal of Educational Statistics "
    "19(2), 91-101.",
    "Aronow et al. 2015": "Aronow, P. M., Coppock, A., Crawford, F. W. and Green, D. P. (2015). "
    "Combining list experiment and direct question estimates of sensitive behavior prevalence. "
    "Journal of Survey Statistics and Methodology 3(1), 43-66.",
    "Bell and McCaffrey 2002": "Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in "
    "standard errors for linear regression with multi-stage samples. Survey Methodology 28(2), "
    "169-181.",
    "Blair and Imai 2012": "Blair, G. and Imai, K. (2012). Statistical analysis of list "
    "experiments. Political Analysis 20(1), 47-77.",
    "Glynn 2013": "Glynn, A. N. (2013). What can we learn with statistical truth serum? Design "
    "and analysis of the list experiment. Public Opinion Quarterly 77(S1), 159-172.",
    "Hall 1992": "Hall, P. (1992). On the removal of skewness by transformation. Journal of the "
    "Royal Statistical Society B 54(1), 221-228.",
    "Holm 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics 6(2), 65-70.",
    "Kish 1965": "Kish, L. (1965). Survey Sampling. New York: Wiley.",
    "Kowalczyk and Wieczorkowski": "Kowalczyk, B. and Wieczorkowski, R. Comparing proportions of "
    "sensitive items in two populations when using Poisson and negative binomial item count "
    "techniques.",
    "Miller 1984": "Miller, J. D. (1984). A new survey technique for studying deviant behavior. "
    "PhD thesis, George Washington University.",
    "Tian et al. 2017": "Tian, G.-L., Tang, M.-L., Wu, Q. and Liu, Y. (2017). Poisson and "
    "negative binomial item count techniques for surveys with sensitive question. Statistical "
    "Methods in Medical Research 26(2), 931-947.",
    "Welch 1947": "Welch, B. L. (1947). The generalization of Student's problem when several "
    "different population variances are involved. Biometrika 34, 28-35.",
}


def cited_in(text: str) -> list[str]:
    return [work for citation, work in _WORKS.items() if citation in text]
