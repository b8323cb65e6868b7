# The peers' log-likelihoods for a folder of problems: Rscript grouped_likelihoods.R FOLDER
suppressMessages({library(lme4); library(glmmTMB)})
folder <- commandArgs(TRUE)[1]
problems <- read.csv(file.path(folder, "problems.csv"))
quietly <- function(value) tryCatch(suppressMessages(suppressWarnings(value)), error = function(e) NA)
for (i in seq_len(nrow(problems))) {
  d <- read.csv(file.path(folder, paste0(problems$seed[i], ".csv")))
  d$g <- factor(d$g)
  d$h <- factor(d$h)
  f <- as.formula(problems$formula[i])
  found <- c(
    quietly(-glmmTMB(f, d, binomial, se = FALSE)$fit$objective),
    quietly(logLik(glmer(f, d, binomial))),
    quietly(logLik(glmer(f, d, binomial, nAGQ = 25)))
  )
  cat(problems$seed[i], sprintf("%.8f", found), sep = ",")
  cat("\n")
}
