package pubsub

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zero/zero/internal/json"
	"github.com/zero/zero/internal/jsonbody"
	"github.com/zero/zero/pubsub/internal/format"
)

// The headers that a publisher may not set.
const (
	reservedPrefix    = "Zero-"
	headerCorrelation = "X-Correlation-ID"
	headerTraceparent = "traceparent"
	headerTracestate  = "tracestate"
)

const (
	topicPunctuation = "._-/:"
	maxTopicLength   = 200
	maxGroupLength   = 100
	maxHeaderBytes   = 32 << 10 // NATS refuses more than 64 KiB
)

// A Message is what a handler receives. Retries and the dead letter use the same
// Body and Headers, so a handler must not change them.
type Message struct {
	// ID is the same in every delivery, to every group. Use it to detect duplicates.
	ID      string
	Topic   string
	Key     string
	Headers map[string]string
	Body    []byte
}

// Header returns the value of a header whose name is in any letter case, or "".
func (m *Message) Header(name string) string {
	if value, ok := m.Headers[name]; ok {
		return value
	}
	for other, value := range m.Headers {
		if len(other) == len(name) && strings.EqualFold(other, name) {
			return value
		}
	}
	return ""
}

// Bind decodes the body as JSON, or copies it if target is a *[]byte or a *string.
// Its error is [Permanent], and quotes no value.
func (m *Message) Bind(target any) error {
	switch target := target.(type) {
	case *[]byte:
		*target = bytes.Clone(m.Body)
	case *string:
		*target = string(m.Body)
	default:
		if !jsonbody.IsPointer(target) {
			return Permanent(fmt.Errorf("decoding the message: Bind needs a pointer that is not nil, and got a %T", target))
		}
		if err := jsonbody.Decode(m.Body, target); err != nil {
			return Permanent(fmt.Errorf("decoding the message: %w", err))
		}
	}
	return nil
}

func encodeBody(payload any) ([]byte, error) {
	switch payload := payload.(type) {
	case []byte:
		return bytes.Clone(payload), nil // a client may still read it after a timeout
	case string:
		return []byte(payload), nil
	}
	return json.Append(nil, payload)
}

// adoptHeaders completes a message that came from a broker.
func (m *Message) adoptHeaders(topic string) {
	m.Topic = topic
	if id := m.Header(format.HeaderID); id != "" {
		m.ID = id
	}
	if key := m.Headers[format.HeaderKey]; key != "" {
		m.Key = key
	}
}

func (m *Message) checkFormat() error {
	if version := m.Headers[format.HeaderFormat]; version != "" && version != format.Version {
		return Permanent(fmt.Errorf("the message is in format %q, and this program reads %s", version, format.Version))
	}
	return nil
}

func checkTopic(topic string) error {
	if len(topic) > maxTopicLength || !onlyAlphanumericOr(topic, topicPunctuation) {
		return fmt.Errorf("a topic must be 1 to %d characters: letters, digits and any of %q", maxTopicLength, topicPunctuation)
	}
	return nil
}

func onlyAlphanumericOr(text, others string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(others, r)
	})
}

// isPlainText reports whether every broker carries text unchanged in a header.
func isPlainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl) && text == strings.TrimSpace(text)
}

// toPlainText makes text fit for a header or a terminal, in at most limit bytes.
func toPlainText(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}
