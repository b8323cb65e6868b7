# Fits a workload with glmnet each time a tolerance arrives on standard input. See outside.py.
suppressMessages(library(glmnet))
folder <- commandArgs(TRUE)[1]
numbers <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}
job <- strsplit(readLines(file.path(folder, "job")), " ")[[1]]
shape <- as.integer(job[1:2])
X <- if (file.exists(file.path(folder, "indptr"))) {
  Matrix::sparseMatrix(numbers("indices"), p = numbers("indptr"), x = numbers("X"), dims = shape, index1 = FALSE)
} else {
  matrix(numbers("X"), shape[1])
}
y <- factor(numbers("y"))
settings <- list(X, y, family = if (nlevels(y) > 2) "multinomial" else "binomial",
                 alpha = as.numeric(job[4]), lambda = numbers("lambdas"), standardize = FALSE,
                 lower.limits = as.numeric(job[5]))
requests <- file("stdin", "r")
cat("ready\n")
while (length(tolerance <- as.numeric(readLines(requests, 1)))) {
  if (job[3] == "fit") settings[c("thresh", "maxit")] <- list(tolerance^2, 1e7)
  fitted <- if (job[3] == "cv") {
    do.call(cv.glmnet, c(settings, nfolds = 5))$glmnet.fit
  } else {
    do.call(glmnet, settings)
  }
  last <- length(fitted$lambda)
  betas <- if (is.list(fitted$beta)) fitted$beta else list(fitted$beta)
  intercepts <- matrix(fitted$a0, length(betas))[, last]
  slopes <- unlist(lapply(betas, function(beta) as.vector(beta[, last])))
  writeBin(unname(c(intercepts, slopes)), file.path(folder, "answer"))
  cat("done\n")
}
