# Prints the seconds that mice takes, at its defaults, to impute a file 20 times, fit and pool.
suppressMessages(library(mice))
data <- read.csv(commandArgs(TRUE)[1], na.strings = "", stringsAsFactors = TRUE)
cat(system.time({
  imputed <- mice(data, m = 20, printFlag = FALSE, seed = 1)
  summary(pool(lapply(complete(imputed, "all"), function(each) glm(y ~ ., binomial, each))))
})[["elapsed"]])
