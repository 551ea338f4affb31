// Package api tests typed routes and mounted protocols against other people's
// validators, generators and clients.
package api
