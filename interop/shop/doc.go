// Package shop tests cmd/example-shop as a process, with real servers round it.
package shop
