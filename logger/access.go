package logger

import (
	"time"

	"go.uber.org/zap"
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
	Status        int    // 0 if no reply came
	Method        string
	Path          string // without the query
	Err           error

	// These are for calls only.
	Service  string
	Origin   string // what stands before Path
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
	if c.text != nil {
		var line [256]byte
		c.sink.batch(c.text.appendAccess(line[:0], a, failure))
		return
	}

	entry := zapcore.Entry{Level: a.Level, Time: a.End, Message: "request"}
	if a.Service != "" {
		entry.Message = "call"
	}
	line, err := c.encoder.EncodeEntry(entry, []zapcore.Field{zap.Inline(&accessFields{*a, failure})})
	if err != nil {
		l.Error("an access line did not encode", zap.Error(err))
		return
	}
	c.sink.batch(line.Bytes())
	line.Free()
}

// accessFields is the JSON form of an Access.
type accessFields struct {
	Access
	failure string
}

func (a *accessFields) MarshalLogObject(encoder zapcore.ObjectEncoder) error {
	addIfSet := func(key, value string) {
		if value != "" {
			encoder.AddString(key, value)
		}
	}
	addIfSet(correlationKey, a.CorrelationID)
	encoder.AddString("method", a.Method)
	if a.Service == "" {
		encoder.AddString("path", a.Path)
	} else {
		encoder.AddString("service", a.Service)
		encoder.AddString("url", a.Origin+a.Path)
		encoder.AddInt("attempt", a.Attempt)
	}
	encoder.AddInt("status", a.Status)
	encoder.AddInt64("duration_us", a.Duration.Microseconds())
	addIfSet("endpoint", a.Endpoint)
	addIfSet("trace_id", a.TraceID)
	addIfSet("error", a.failure)
	return nil
}
