# In an empty folder: python patients.py, and then Rscript patients_by_r.R > patients_by_r.json
# D1 needs the package mitml.
suppressMessages({library(pROC); library(rms); library(mice); library(jsonlite)})
read <- function(name) read.csv(name, na.strings = "", stringsAsFactors = TRUE)
train <- read("train.csv"); new <- read("new.csv"); gappy <- read("gappy.csv")
exact <- glm.control(1e-14)

small <- predict(glm(y ~ x, binomial, train, control = exact), new)
lp <- predict(glm(y ~ x + z + g, binomial, train, control = exact), new)
rocs <- lapply(list(lp, small), function(score) roc(new$y, score, quiet = TRUE))
test <- roc.test(rocs[[1]], rocs[[2]], method = "delong", paired = TRUE)
checked <- val.prob(plogis(lp), new$y, pl = FALSE)
line <- lrm(new$y ~ lp, eps = 1e-10)
level <- glm(new$y ~ offset(lp), binomial, control = exact)
knots <- quantile(lp, c(0.05, 0.275, 0.5, 0.725, 0.95))
spline <- lrm(y ~ rcs(lp, knots), data.frame(y = new$y, lp), eps = 1e-10)
ends <- plogis(quantile(lp, c(0.005, 0.995)))
at <- predict(spline, data.frame(lp = qlogis(seq(ends[1], ends[2], length.out = 4))), se.fit = TRUE)
margin <- qnorm(0.975) * at$se.fit

decks <- split(read("decks.csv"), ~imp)
fits <- function(formula, tables) as.mira(lapply(tables, function(d) glm(formula, binomial, d, control = exact)))
pooled <- function(fitted) with(pool(fitted)$pooled, list(term = as.character(term), estimate = estimate, se = sqrt(t), df = df, fmi = fmi))
wald <- D1(fits(y ~ x + z + g, decks), fits(y ~ x + z, decks))$result
imputed <- complete(mice(gappy, m = 200, maxit = 10, printFlag = FALSE, seed = 1), "all")

cat(toJSON(digits = 12, auto_unbox = TRUE, list(
  aucs = sapply(rocs, auc), z = test$statistic, p_value = test$p.value, limits = test$conf.int[1:2],
  gini = checked["Dxy"], ks = suppressWarnings(ks.test(lp[new$y == 1], lp[new$y == 0])$statistic),
  slope = c(checked["Slope"], coef(line)[2] + c(-1, 1) * qnorm(0.975) * sqrt(vcov(line)[2, 2])),
  intercept = c(coef(level), confint.default(level)),
  curve = plogis(cbind(at$linear.predictors, at$linear.predictors - margin, at$linear.predictors + margin)),
  pool = pooled(fits(y ~ x + z + g, decks)), d1 = wald[1, 1:4], mice = pooled(fits(y ~ x + z + g, imputed))
)), "\n")
