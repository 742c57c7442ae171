# Writes r_glm.json: R's glm, MASS's glm.nb and glmnet on seeded data. Run it in this folder.
suppressMessages({library(MASS); library(statmod); library(glmnet); library(jsonlite)})
set.seed(1)
n <- 80
X <- round(cbind(runif(n), rnorm(n) / 3, rbinom(n, 1, 0.4), runif(n)), 3)
w <- sample(1:4, n, TRUE)
offset <- round(runif(n, 0, 0.005), 3)
mu <- drop(exp(1 + X %*% c(0.4, -0.2, 0.2, 0)))
y <- list(
  positive = round(rgamma(n, 12) / 12 * mu, 3),
  count = rnbinom(n, 8, mu = 1.5 * mu),
  share = rbinom(n, w, mu / 12) / w,
  binary = rbinom(n, 1, plogis(2 * (mu - 3.7))),
  claims = round(rgamma(n, rpois(n, mu / 3)), 3),
  class = apply(X[, 1:3] * 3 + rlogis(3 * n), 1, which.max) - 1
)
control <- glm.control(1e-15, 500)
r_link <- function(link) make.link(if (link == "inverse_square") "1/mu^2" else link)

fits <- list()
record <- function(fit, family, link, response, ...) {
  fits[[length(fits) + 1]] <<- list(
    family = family, link = link, response = response, ..., coef = unname(coef(fit)),
    se = unname(sqrt(diag(summary(fit, dispersion = 1)$cov.scaled))), deviance = deviance(fit),
    loglik = as.numeric(logLik(fit))
  )
}
unpenalised <- function(r_family, family, link, response, ...) {
  start <- c(r_family$linkfun(mean(y[[response]])), 0, 0, 0, 0)
  fit <- glm(y[[response]] ~ X, r_family, weights = w, offset = offset, start = start,
             control = control)
  # The deviance settles long before the coefficients do, so score on from there.
  for (again in 1:40) fit <- update(fit, start = coef(fit))
  record(fit, family, link, response, ...)
}
for (link in c("logit", "probit", "cloglog", "log", "identity"))
  unpenalised(binomial(r_link(link)), "binomial", link, "share")
for (link in c("identity", "log", "inverse", "inverse_square", "sqrt")) {
  unpenalised(gaussian(r_link(link)), "gaussian", link, "positive")
  unpenalised(poisson(r_link(link)), "poisson", link, "count")
  unpenalised(Gamma(r_link(link)), "gamma", link, "positive")
  unpenalised(inverse.gaussian(r_link(link)), "inverse_gaussian", link, "positive")
  unpenalised(negative.binomial(3, r_link(link)), "negative_binomial", link, "count", theta = 3)
}
unpenalised(tweedie(1.5, 0), "tweedie", "log", "claims", power = 1.5)
unpenalised(tweedie(1.2, 0.5), "tweedie", "sqrt", "claims", power = 1.2)
unpenalised(tweedie(2.5, 0), "tweedie", "log", "positive", power = 2.5)
unpenalised(tweedie(-1, 1), "tweedie", "identity", "positive", power = -1)
nb <- glm.nb(y$count ~ X + offset(offset), weights = w, control = glm.control(1e-12, 200))

penalised <- list()
factor <- c(0, 1, 1, 2)  # sums to the number of columns, so glmnet leaves it as it is
cases <- list(
  list("binomial", "logit", "binary", "binomial"), list("poisson", "log", "count", "poisson"),
  list("multinomial", "logit", "class", "multinomial"), list("gamma", "log", "positive", Gamma("log")),
  list("binomial", "probit", "binary", binomial("probit"))
)
glmnet.control(epsnr = 1e-15, mxitnr = 1000, fdev = 0)
for (case in cases) for (mix in c(0, 0.5, 1)) for (standardize in c(FALSE, TRUE)) {
  fit <- glmnet(X, y[[case[[3]]]], case[[4]], weights = w, alpha = mix, lambda = 0.02,
                penalty.factor = if (standardize) rep(1, 4) else factor, standardize = standardize,
                control = list(thresh = 1e-22, maxit = 1e7))
  b <- coef(fit)
  penalised[[length(penalised) + 1]] <- list(
    family = case[[1]], link = case[[2]], response = case[[3]], l1_ratio = mix,
    standardize = standardize, coef = if (is.list(b)) unname(t(sapply(b, as.numeric))) else as.numeric(b)
  )
}
write_json(
  list(X = X, w = w, offset = offset, y = y, glm = fits, glmnet = penalised, penalty_factor = factor,
       nb = list(coef = unname(coef(nb)), theta = nb$theta, theta_se = nb$SE.theta,
                 loglik = nb$twologlik / 2)),
  "r_glm.json", digits = I(16), auto_unbox = TRUE, na = "null"
)
