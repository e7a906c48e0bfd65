# Times glmnet, or cv.glmnet, on the arrays in a folder, and leaves its coefficients there.
suppressMessages({library(Matrix); library(glmnet)})
given <- commandArgs(TRUE)
setwd(given[1])
load_array <- function(name) if (file.exists(name)) readBin(name, "double", file.size(name) / 8)

shape <- load_array("shape")
x <- if (file.exists("indptr")) {
  sparseMatrix(load_array("indices"), p = load_array("indptr"), x = load_array("values"),
               dims = shape, index1 = FALSE)
} else matrix(load_array("values"), shape[1])
y <- drop(matrix(load_array("y"), shape[1]))
if (given[2] == "cox") y <- survival::Surv(y[, 1], y[, 2])
knobs <- load_array("knobs")
arguments <- list(
  x = quote(x), y = quote(y), weights = load_array("weight"), lambda = load_array("alphas"),
  family = if (given[2] == "gamma") Gamma("log") else given[2], alpha = knobs[1],
  lower.limits = knobs[3], standardize = FALSE, foldid = load_array("folds"),
  cox.ties = if (given[2] == "cox") "breslow",
  control = list(thresh = knobs[2], epsnr = knobs[2], maxit = 1e8, fdev = 0, devmax = 1))
arguments <- Filter(Negate(is.null), arguments)

times <- c()
while (sum(times) < 0.3) {
  start <- Sys.time()
  fit <- do.call(if (is.null(arguments$foldid)) glmnet else cv.glmnet, arguments)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
if (!is.null(arguments$foldid)) fit <- fit$glmnet.fit
beta <- as(if (is.list(fit$beta)) do.call(rbind, fit$beta) else fit$beta, "CsparseMatrix")
intercept <- if (is.null(fit$a0)) rep(0, ncol(beta)) else fit$a0
results <- list(seconds = min(times), intercept = intercept, x = beta@x, i = beta@i, p = beta@p)
for (name in names(results)) writeBin(as.double(results[[name]]), paste0(name, ".out"))
