// Package setting turns configuration text into typed values. One call
// declares a setting's key, default and range. No error quotes a value, since
// any value may be a secret put under the wrong key.
package setting

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Unbounded is the upper limit of a number that has no natural one.
const Unbounded = math.MaxInt

// longest keeps sums and multiples of durations far from overflow.
const longest = 366 * 24 * time.Hour

// A Reader reads settings and gathers their faults, so that one start-up
// reports them all. A setting that is empty or faulty reads as its default.
type Reader struct {
	// Label names a key in errors. If it is nil, the key itself is used.
	Label func(key string) string

	get    func(key string) string
	read   []Entry
	faults []error
}

// An Entry is a setting that was read, with its value in effect.
type Entry struct {
	Key    string
	Value  string // empty for a secret
	Secret bool
}

// NewReader returns a Reader of the values that get gives.
func NewReader(get func(key string) string) *Reader {
	return &Reader{get: get}
}

// Err returns every fault found so far, or nil.
func (r *Reader) Err() error { return errors.Join(r.faults...) }

// Entries lists the settings read so far, in order.
func (r *Reader) Entries() []Entry { return r.read }

// Fail records a fault of key. The problem continues the sentence that the
// key begins: "must be set when…".
func (r *Reader) Fail(key, problem string) {
	if r.Label != nil {
		key = r.Label(key)
	}
	r.faults = append(r.faults, fmt.Errorf("%s %s", key, problem))
}

// Secret reads text that must never be shown.
func (r *Reader) Secret(key string) string {
	r.read = append(r.read, Entry{Key: key, Secret: true})
	return r.get(key)
}

// String reads text.
func (r *Reader) String(key, fallback string) string {
	return Read(r, key, fallback, "", func(text string) (string, bool) { return text, true })
}

// List reads a comma list, dropping spaces round each item and empty items.
func (r *Reader) List(key string) []string {
	var items []string
	for item := range strings.SplitSeq(r.String(key, ""), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Choice reads one of choices in any letter case, and returns it as choices
// spells it.
func (r *Reader) Choice(key, fallback string, choices ...string) string {
	return Read(r, key, fallback, "one of "+strings.Join(choices, ", "), func(text string) (string, bool) {
		for _, choice := range choices {
			if strings.EqualFold(text, choice) {
				return choice, true
			}
		}
		return "", false
	})
}

// Bool reads true, yes, on or 1, or their opposites, in any letter case.
func (r *Reader) Bool(key string, fallback bool) bool {
	return Read(r, key, fallback, "true or false", func(text string) (value, ok bool) {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true, true
		case "false", "no", "off", "0":
			return false, true
		}
		return false, false
	})
}

// Int reads a whole number from least to most.
func (r *Reader) Int(key string, fallback, least, most int) int {
	return int(r.number(key, "a whole number", int64(fallback), int64(least), int64(most)))
}

// Millis reads a duration of at least least, written as whole milliseconds.
func (r *Reader) Millis(key string, fallback, least time.Duration) time.Duration {
	return r.duration(key, "milliseconds", time.Millisecond, fallback, least)
}

// Seconds reads a duration of at least least, written as whole seconds.
func (r *Reader) Seconds(key string, fallback, least time.Duration) time.Duration {
	return r.duration(key, "seconds", time.Second, fallback, least)
}

func (r *Reader) duration(key, units string, unit, fallback, least time.Duration) time.Duration {
	count := r.number(key, "a whole number of "+units, int64(fallback/unit), int64(least/unit), int64(longest/unit))
	return time.Duration(count) * unit
}

func (r *Reader) number(key, want string, fallback, least, most int64) int64 {
	switch {
	case most != Unbounded:
		want += fmt.Sprintf(" from %d to %d", least, most)
	case least != math.MinInt:
		want += fmt.Sprintf(", %d or more", least)
	}
	return Read(r, key, fallback, want, func(text string) (int64, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil && least <= n && n <= most
	})
}

// Read reads a value with parse. Want says what the text must be, for the fault.
func Read[T string | bool | ~int64 | float64](r *Reader, key string, value T, want string, parse func(string) (T, bool)) T {
	if text := strings.TrimSpace(r.get(key)); text != "" {
		if parsed, ok := parse(text); ok {
			value = parsed
		} else {
			r.Fail(key, "must be "+want)
		}
	}
	r.read = append(r.read, Entry{Key: key, Value: fmt.Sprint(value)})
	return value
}
