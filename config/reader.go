package config

import (
	"time"

	"github.com/zero/zero/internal/setting"
)

// A Reader reads a package's settings as zero reads its own. One call gives a
// setting's key, default and range. A value that is unset or wrong reads as its
// default, and [Reader.Err] reports every fault at once, by key and without the value.
//
// A Reader is for one goroutine.
type Reader struct{ r *setting.Reader }

// Reader returns a new Reader of c.
func (c *Config) Reader() *Reader { return &Reader{setting.NewReader(c.Get)} }

// String reads text, without the spaces round it.
func (r *Reader) String(key, fallback string) string { return r.r.String(key, fallback) }

// Secret reads text exactly as it is set.
func (r *Reader) Secret(key string) string { return r.r.Secret(key) }

// List reads a comma list, as [Config.List] does.
func (r *Reader) List(key string) []string { return r.r.List(key) }

// Choice reads one of choices in any letter case, and returns it as choices spells it.
func (r *Reader) Choice(key, fallback string, choices ...string) string {
	return r.r.Choice(key, fallback, choices...)
}

// Bool reads what [Config.Bool] does.
func (r *Reader) Bool(key string, fallback bool) bool { return r.r.Bool(key, fallback) }

// Int reads a whole number from least to most, which is math.MaxInt for no limit.
func (r *Reader) Int(key string, fallback, least, most int) int {
	return r.r.Int(key, fallback, least, most)
}

// Millis reads a duration of at least least, written as whole milliseconds.
func (r *Reader) Millis(key string, fallback, least time.Duration) time.Duration {
	return r.r.Millis(key, fallback, least)
}

// Seconds reads a duration of at least least, written as whole seconds.
func (r *Reader) Seconds(key string, fallback, least time.Duration) time.Duration {
	return r.r.Seconds(key, fallback, least)
}

// Fail records a fault of key. The problem continues the sentence that the key
// begins: "must be set when…".
func (r *Reader) Fail(key, problem string) { r.r.Fail(key, problem) }

// Err returns every fault found so far, or nil.
func (r *Reader) Err() error { return r.r.Err() }
