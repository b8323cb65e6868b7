# Prints the seconds that svyglm takes on a file, with its design declared beforehand.
suppressMessages(library(survey))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[2], stringsAsFactors = TRUE)
design <- if (arguments[1] == "strata") {
  svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = data)
} else {
  svrepdesign(data = data, weights = ~w, repweights = "rep[0-9]+", type = arguments[1], mse = TRUE)
}
formula <- as.formula(arguments[3])
cat(system.time(fit <- svyglm(formula, design, family = quasibinomial))[["elapsed"]], SE(fit))
