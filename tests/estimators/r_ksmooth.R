# Regenerates r_ksmooth.json: Rscript tests/estimators/r_ksmooth.R
smooth <- function(kernel, bandwidth) {
  fit <- ksmooth(cars$speed, cars$dist, kernel, bandwidth, x.points = seq(4, 25, by = 0.5))
  list(kernel = kernel, bandwidth = bandwidth, targets = fit$x, fits = fit$y)
}
fits <- list(smooth("box", 2), smooth("box", 5), smooth("normal", 2), smooth("normal", 5),
             smooth("normal", 20))
jsonlite::write_json(list(x = cars$speed, y = cars$dist, fits = fits),
                     "tests/estimators/r_ksmooth.json", digits = NA, auto_unbox = TRUE, na = "null")
