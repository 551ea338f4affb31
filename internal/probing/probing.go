// Package probing is what an app that probes and an app that is probed agree on.
package probing

const (
	// Path is where an app reports its readiness.
	Path = "/.well-known/health"
	// Header asks an app to answer without probing its own services.
	Header = "X-Zero-Probe"
)
