package logger

import (
	"fmt"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/zero/zero/internal/redact"
)

// core joins zap to the sink and the text format.
type core struct {
	zap.AtomicLevel
	sink          *sink
	clock         *clock
	encoder       zapcore.Encoder
	text          *textFormat // nil for JSON
	correlationID string      // text gives it a column of its own
}

func (c *core) With(fields []zapcore.Field) zapcore.Core {
	child := *c
	child.encoder = c.encoder.Clone()
	for _, field := range fields {
		if c.text != nil && field.Key == correlationKey && field.Type == zapcore.StringType {
			child.correlationID = field.String
		} else {
			redacted(field).AddTo(child.encoder)
		}
	}
	return &child
}

func (c *core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

// Write leaves a failed write for the sink to report. Zap would print it to
// standard error, which may block.
func (c *core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	if len(fields) > 0 && fields[0].Interface == (batchedMark{}) {
		c.writeBatched(entry, fields)
		return nil
	}
	c.sink.write(c.encode(entry, fields))
	if entry.Level == zapcore.FatalLevel {
		c.sink.flushBeforeExit()
	}
	return nil
}

type batchedMark struct{}

// Batched returns a field that, as a line's first, gives it a correlation ID and
// batches it like an access line. It is for a line that every unit of work writes.
func Batched(correlationID string) zap.Field {
	return zap.Field{Key: correlationKey, Type: zapcore.StringType, String: correlationID, Interface: batchedMark{}}
}

func (c *core) writeBatched(entry zapcore.Entry, fields []zapcore.Field) {
	line := *c
	if c.text != nil {
		line.correlationID, fields = fields[0].String, fields[1:]
	}
	c.sink.batch(line.encode(entry, fields))
}

func (c *core) Sync() error { return c.sink.sync() }

func (c *core) encode(entry zapcore.Entry, fields []zapcore.Field) []byte {
	safe := make([]zapcore.Field, len(fields))
	for i, field := range fields {
		safe[i] = redacted(field)
	}
	entry.Time = entry.Time.In(c.clock.zone)
	encoded, _ := c.encoder.EncodeEntry(entry, safe) // it writes a field's error into the line, and returns none
	defer encoded.Free()
	text := redact.Text(encoded.String())
	if c.text == nil {
		return []byte(text)
	}
	entry.Message = redact.Text(entry.Message)
	return c.text.appendMessage(make([]byte, 0, 256), entry, c.correlationID, text)
}

// lossLine marks a gap in the log, whatever the level.
func (c *core) lossLine(lines int) []byte {
	entry := zapcore.Entry{Level: zapcore.ErrorLevel, Time: time.Now(), Message: fmt.Sprintf("%d log lines were lost", lines)}
	return c.encode(entry, nil)
}

func redacted(field zapcore.Field) zapcore.Field {
	if err, ok := field.Interface.(error); ok && field.Type == zapcore.ErrorType {
		return zap.String(field.Key, redact.Error(err))
	}
	return field
}
