// Package pubsub tests the message bus against real brokers and other clients.
package pubsub
