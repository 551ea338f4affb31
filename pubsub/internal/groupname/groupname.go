// Package groupname names what a broker keeps for one group of one topic.
package groupname

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

const maxReadable = 24

var unsafeCharacter = regexp.MustCompile(`[^A-Za-z0-9-]`)

// For returns at most 37 letters, digits and dashes: the start of the group, for
// people, and a hash, which keeps names apart. Brokers store it, so it cannot change.
func For(topic, group string) string {
	readable := unsafeCharacter.ReplaceAllString(group, "-")
	sum := sha256.Sum256([]byte(topic + "\n" + group))
	return fmt.Sprintf("%s-%x", readable[:min(len(readable), maxReadable)], sum[:6])
}
