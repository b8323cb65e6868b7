# Rscript inference_peers.R TASK FILE: prints the median seconds of the task on the table in FILE.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[2])
if (arguments[1] == "confint") model <- glm(y ~ ., binomial, data)
task <- switch(arguments[1],
  confint = function() suppressMessages(confint(model)),
  logistf = function() logistf::logistf(y ~ ., data, pl = FALSE),
  logistf_profiled = function() logistf::logistf(y ~ ., data),
  brglm2 = function() glm(y ~ ., binomial, data, method = brglm2::brglmFit)
)
timed <- function() {
  start <- Sys.time()
  task()
  as.numeric(Sys.time() - start, units = "secs")
}
first <- timed()
cat(if (first > 20) first else median(replicate(if (first > 3) 2 else 7, timed())))
