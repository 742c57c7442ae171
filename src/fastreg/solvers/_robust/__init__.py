"""Fits that resist outliers."""
