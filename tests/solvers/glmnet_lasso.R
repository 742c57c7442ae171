# Writes glmnet_lasso.json: glmnet's Gaussian fits, converged far beyond its default.
# Run from this folder: Rscript glmnet_lasso.R

tight <- list(thresh = 1e-24, maxit = 1e8)
set.seed(1)

draw <- function(n, p) {
  X <- round((matrix(rnorm(n * p), n) + rnorm(n)) %*% diag(rep(c(1, 5, 0.5), length.out = p)), 2)
  list(X = X, y = round(drop(3 + X[, 1:4] %*% c(2, -0.3, 3, 1)) + rnorm(n), 2))
}
data <- list(tall = draw(40, 8), wide = draw(16, 70))

fit <- function(name, alpha = 1, standardize = TRUE, ...) {
  lambda <- c(1, 0.3, 0.05)
  model <- glmnet::glmnet(data[[name]]$X, data[[name]]$y, alpha = alpha, lambda = lambda,
                          standardize = standardize, control = tight, ...)
  list(data = name, lambda = lambda, alpha = alpha, standardize = standardize, options = list(...),
       coef = t(as.matrix(coef(model))))
}
fits <- list()
for (name in names(data)) {
  n <- nrow(data[[name]]$X)
  p <- ncol(data[[name]]$X)
  fits <- c(fits, list(
    fit(name),
    fit(name, standardize = FALSE),
    fit(name, alpha = 0.4),
    fit(name, alpha = 0),
    fit(name, alpha = 0.7, weights = rep(1:4, length.out = n)),
    fit(name, alpha = 0.7, penalty.factor = c(0, rep(c(1, 2.5), length.out = p - 1))),
    fit(name, lower.limits = -0.1, upper.limits = 1.5),
    fit(name, intercept = FALSE)
  ))
}

folds <- rep(1:5, 8)
cv <- glmnet::cv.glmnet(data$tall$X, data$tall$y, foldid = folds, control = tight,
                        lambda = 4 * 0.8^(0:24))
result <- list(
  glmnet = as.character(packageVersion("glmnet")), data = data, fits = fits,
  cv = c(list(folds = folds), cv[c("lambda", "cvm", "lambda.min", "lambda.1se")])
)
writeLines(jsonlite::toJSON(result, digits = 12, auto_unbox = TRUE), "glmnet_lasso.json")
