// Package shop tests cmd/example-shop as a process, against real servers.
package shop
