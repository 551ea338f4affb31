// Package interop tests zero against other people's programs, on loopback.
// It is a module of its own, so that they stay out of users' go.sum.
package interop
