// Package echo holds what the soak's checker, app and downstream agree on.
package echo

import (
	"bytes"
	"fmt"
	"time"
)

const (
	// APIKey is the credential of the downstreams that take no token.
	APIKey = "soak-key"
	// TokenLife is how long a token lasts. A token is the Unix time of its issue.
	TokenLife = 5 * time.Second
	// AttemptTimeout is what the app allows an attempt, and a stall outlasts.
	AttemptTimeout = 400 * time.Millisecond
	// HedgeAfter is when the app hedges, which a slow response outlasts.
	HedgeAfter = 50 * time.Millisecond
)

// Item is the body of a POST and of every JSON response.
type Item struct {
	ID int `json:"id"`
}

// Stream returns the streamed response for id: 40 KB, any line of which names id and its own place.
func Stream(id int) []byte {
	var stream bytes.Buffer
	for line := range 400 {
		fmt.Fprintf(&stream, "%049d %049d\n", id, line)
	}
	return stream.Bytes()
}
