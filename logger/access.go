package logger

import (
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/zero/zero/internal/redact"
)

// Access describes one request served or one attempt to call a service.
type Access struct {
	Level         zapcore.Level
	End           time.Time
	Duration      time.Duration
	CorrelationID string
	TraceID       string // set if the span is exported
	Status        int    // 0 if no response came
	Method        string
	Path          string // without the query
	Err           error

	// These are for calls only.
	Service  string
	Origin   string // the part of the URL before Path
	Endpoint string
	Attempt  int
}

// Access writes a's line with the next batch.
func (l *Logger) Access(a *Access) {
	c := l.core
	if !c.Enabled(a.Level) {
		return
	}
	var failure string
	if a.Err != nil {
		failure = redact.Error(a.Err)
	}
	var line [512]byte
	if c.text != nil {
		c.sink.batch(c.text.appendAccess(line[:0], a, failure))
	} else {
		c.sink.batch(appendJSONAccess(line[:0], c.clock, a, failure))
	}
}
