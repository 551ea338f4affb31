// Package manual has only tests, which keep the README and docs/ true: their
// code compiles, their links lead somewhere, the table of keys is the code's,
// and a new user can install zero and build on it.
package manual
