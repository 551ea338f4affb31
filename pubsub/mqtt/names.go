package mqtt

import (
	"crypto/sha256"
	"fmt"

	"github.com/zero/zero/pubsub/internal/format"
)

const (
	reservedRoot = "zero.pubsub/"
	// reservedPrefix has the format's version. Brokers store these names, so they cannot change.
	reservedPrefix = reservedRoot + "1/"
)

// names gives the client IDs and the topics of one group of one topic.
type names struct{ group string }

func namesFor(topic, group string) names { return names{format.GroupName(topic, group)} }

func (n names) inboxClientID() string           { return "zero-" + n.group }
func (n names) memberClientID(id string) string { return n.inboxClientID() + "-" + id }

func (n names) topic(rest string) string { return reservedPrefix + "groups/" + n.group + "/" + rest }
func (n names) resendTopic() string      { return n.topic("resend") }
func (n names) workTopic() string        { return n.topic("work") }
func (n names) sharedFilter() string     { return "$share/" + n.group + "/" + n.workTopic() }

// sessionPrefix starts the topics that only one member's session receives.
func (n names) sessionPrefix(id string) string { return n.topic("sessions/" + id + "/") }

// statePrefix starts the topics of the retained messages that every member reads.
func (n names) statePrefix() string          { return n.topic("state/") }
func (n names) inboxTopic() string           { return n.statePrefix() + "inbox" }
func (n names) memberTopic(id string) string { return n.statePrefix() + "members/" + id }

func (n names) crashesTopic(messageID string) string {
	return fmt.Sprintf("%scrashes/%x", n.statePrefix(), sha256.Sum256([]byte(messageID))) // an ID can be any text
}
