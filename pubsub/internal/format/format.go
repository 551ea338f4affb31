// Package format has the names that the bus and its backends store in a broker.
// Stored messages outlive a release, so a change needs a new [Version].
package format

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// Version is the value of [HeaderFormat].
const Version = "1"

// The headers of every backend. docs/messages.md describes their values.
const (
	HeaderFormat     = "Zero-Format"
	HeaderID         = "Zero-Message-Id"
	HeaderKey        = "Zero-Key"
	HeaderTopic      = "Zero-Topic" // in the outbox only
	HeaderDeadGroup  = "Zero-Dead-Group"
	HeaderDeadReason = "Zero-Dead-Reason"
	HeaderDeadTime   = "Zero-Dead-Time"
)

const deadSuffix = "/dlq"

// DeadTopic returns the topic of topic's dead letters, on every broker that allows a slash.
func DeadTopic(topic string) string { return topic + deadSuffix }

// IsDeadTopic reports whether topic is the [DeadTopic] of another.
func IsDeadTopic(topic string) bool { return strings.HasSuffix(topic, deadSuffix) }

const maxReadable = 24

var unsafeCharacter = regexp.MustCompile(`[^A-Za-z0-9-]`)

// GroupName names one group of one topic in at most 37 letters, digits and dashes:
// the start of the group, for people, and a hash, which keeps names apart.
func GroupName(topic, group string) string {
	readable := unsafeCharacter.ReplaceAllString(group, "-")
	sum := sha256.Sum256([]byte(topic + "\n" + group))
	return fmt.Sprintf("%s-%x", readable[:min(len(readable), maxReadable)], sum[:6])
}
