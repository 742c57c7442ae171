# Writes r_matrices.json: R's model matrix for each formula, on a small table and on new rows.
# Run from this folder: Rscript r_matrices.R [file of other formulas] [output]
# A column is stored as two weighted sums of its entries, which keeps the file small.
library(splines)
icuSetCollate(locale = "en_US")
set.seed(1)
n <- 48
draw <- function(levels) sample(rep_len(levels, n))
d <- data.frame(
  y = round(rnorm(n), 2), x = round(runif(n, 0.5, 9), 2), z = round(rnorm(n), 2) + 0.005,
  k = draw(c(4L, 6L, 8L, 100000L)), dose = draw(c(0.0001, 0.5, 2, 1e5)),
  tied = draw(c(0, 0, 0, 0, 0, 1, 2, 3, 5, 8, 9, 9)),
  gap = draw(c(NA, 1.5, 2, 3.25, 7, 11)), flag = draw(c(TRUE, FALSE)),
  g = draw(c("b", "A", "a")), h = draw(c("yes", "no")), holes = draw(c("p", "q", "r", NA)),
  word = draw(c("B", "a b", "ab", "_x", "<5", "10-19", "\u00e9", "f", "E", "a-b", "Ab", "(1")),
  f = factor(draw(c("m", "z", "c")), c("z", "unused", "m", "c")),
  o = ordered(draw(c("lo", "mid", "hi")), c("lo", "mid", "hi")),
  day = as.Date("2020-01-01") + draw(c(0, 40, 400)),
  Sepal.Length = round(runif(n), 2), class = round(runif(n), 2), `a b` = round(runif(n), 2),
  check.names = FALSE
)
new <- d[c(3, 9, 20, 31, 40), ]
new$x <- c(-1, 2.5, NA, 8, 12)

formulas <- c(
  "y ~ 1", "y ~ x + z - 1", "y ~ . - word - day", "log(x) ~ . - gap - holes", "y ~ x^2 + z",
  "y ~ (x + g + h)^2", "y ~ (x + z + g + flag)^3 - x:z", "y ~ g * h * x", "y ~ g:h", "y ~ 0 + g:h",
  "y ~ 0 + g + h", "y ~ 0 + x:g + h", "y ~ 0 + x + x:g + x:h", "y ~ -1 + flag + g", "y ~ h:g + g",
  "y ~ x:g + g:h", "y ~ g/x", "y ~ (g + h)/x", "y ~ g/h/x", "y ~ x %in% g + g", "y ~ 0 + o + g",
  "y ~ o * g", "y ~ g * o * x", "y ~ o:h", "y ~ ordered(tied)", "y ~ f", "y ~ word", "y ~ holes + gap",
  "y ~ poly(x, 2) * g", "y ~ g * poly(x, 2) * h", "y ~ poly(x, 2):poly(z, 2)", "y ~ poly(x, 10)",
  "y ~ poly(x, degree = 3, raw = TRUE) + poly(z,1)", "y ~ poly(x, 2L, raw=T) + gap",
  "y ~ poly(x, z, degree = 3)", "y ~ poly(x, z, tied, degree = 2, raw = TRUE)",
  "y ~ I(x^2) + I(x**3 + 1) + I(-x^2) + I(2^-x) + I(x/z*2) + I((x+1)*1e5) + I(x*0.0001)",
  "y ~ I(k^2) + I(k %% 3) + I(z %/% .3) + I(z %% -2) + I(x * !flag)",
  "y ~ log(z) + sqrt(x) + log(x, 2) + log(base = 10, x) + exp(-x) + abs(z) + sin(2*pi*x)",
  "y ~ scale(x) + scale(z, scale = FALSE) + scale(gap, FALSE) + scale(k, 2, 3) + I(scale(x)^2)",
  "y ~ factor(k) + as.factor(dose)", "y ~ factor(k):x + factor(flag) + factor(f)",
  "y ~ factor(k, levels = c(8, 4, 6), labels = c('e', 'f', 's'))", "y ~ factor(o, ordered = FALSE)",
  "y ~ factor(g, labels = 'L') + factor(h, c('yes', 'no'), ordered = TRUE)",
  "y ~ relevel(f, 'm') + relevel(factor(k), ref = 2) + relevel(factor(g), ref = \"b\")",
  "y ~ cut(x, c(-Inf, 2, 5.125, Inf)) + cut(z, seq(-3, 3, by = 1.5), right = FALSE)",
  "y ~ cut(tied, c(0, 2, 9), include.lowest = TRUE) + cut(k, c(0, 5, 1e6), c('s', 'l'))",
  "y ~ cut(z, 3) + cut(class, quantile(class), include.lowest = TRUE) + cut(tied, 0:9, FALSE)",
  "y ~ ifelse(x > 3, z, 0) + ifelse(g == 'a', 'in', 'Out') + ifelse(is.na(gap), 0, gap)",
  "y ~ I(x > 3 & z < 0) + I(gap > 2 | flag) + I(!flag) + I(g != 'a') + I(o >= 'mid')",
  "y ~ (x > 3) * g + I(k %in% c(4, 8)) + I(g %in% c('a', 'b')) + I(k == '4')",
  "y ~ as.numeric(f) + as.numeric(flag) + as.integer(x) + as.numeric(as.character(factor(k)))",
  "y ~ I(z - mean(z)) + I(z/sd(z)) + pmax(x - 3, 0) + round(x, 1) + interaction(g, h)",
  "y ~ bs(x, df = 6) + bs(z, degree = 1, knots = c(-0.5, 0.5))", "y ~ bs(x) + bs(gap, 4, intercept = TRUE)",
  "y ~ ns(x, 4) * h", "y ~ splines::ns(x, knots = c(3, 5), Boundary.knots = c(2, 8)) + ns(z, 1)",
  "y ~ 0 + ns(x, df = 3, intercept = TRUE) + ns(gap, 2)", "y ~ ns(tied, 4) + bs(tied, 7)",
  "y ~ Sepal.Length * class + log(class) + `a b`:g + I(`a b`^2)", "y ~ cbind(x, z) + cbind(x^2, z^2)",
  "y ~ day + I(day > '2020-01-20')", "y ~ factor(day) + as.numeric(day - as.Date('2020-01-05'))",
  "y ~ z + offset(log(x)) + offset(gap)", "cbind(tied, 9 - tied) ~ x", "h ~ x", "f ~ x", "flag ~ x",
  "z > 0 ~ x", "y/x ~ z", "y ~ x - 0", "y ~ 0 + x + 1", "y ~ -x + z + -1"
)
arguments <- commandArgs(TRUE)
if (length(arguments)) formulas <- readLines(arguments[1])

sums <- function(m) {
  m <- as.matrix(if (is.factor(m) || is.character(m)) as.integer(factor(m)) - 1 else m + 0)
  unname(crossprod(m, cbind(sin(seq_len(nrow(m))), sqrt(seq_len(nrow(m))))))
}
describe <- function(text) {
  frame <- suppressWarnings(model.frame(as.formula(text), d, drop.unused.levels = TRUE))
  terms <- terms(frame)
  matrix <- model.matrix(terms, frame)
  case <- list(
    formula = text, terms = I(attr(terms, "term.labels")), names = I(colnames(matrix)),
    assign = I(attr(matrix, "assign")), n = nrow(matrix), sums = sums(matrix),
    response = sums(model.response(frame))
  )
  if (!is.null(model.offset(frame))) case$offset <- sums(model.offset(frame))
  # On new data R recomputes these, which should stay as fitted, and reads subtracted columns.
  if (!grepl("mean\\(|I\\(scale|quantile|labels = 'L'|ref = 2|interaction|\\. -|~ -x", text)) {
    right <- delete.response(terms)
    rows <- suppressWarnings(model.frame(right, new, xlev = .getXlevels(terms, frame)))
    case$new <- sums(model.matrix(right, rows, contrasts.arg = attr(matrix, "contrasts")))
  }
  case
}
json <- function(x) jsonlite::toJSON(x, auto_unbox = TRUE, digits = I(12), dataframe = "columns", na = "null")
cases <- vapply(formulas, function(text) json(describe(text)), "")
writeLines(
  c('{"data":', json(d), ',"new":', json(new), ',"cases":[', paste(cases, collapse = ",\n"), "]}"),
  if (length(arguments)) arguments[2] else "r_matrices.json"
)
