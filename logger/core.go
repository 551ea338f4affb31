package logger

import (
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/zero/zero/internal/redact"
)

// core joins zap to the sink and the text format.
type core struct {
	zapcore.LevelEnabler
	sink          *sink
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

func (c *core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	safe := make([]zapcore.Field, len(fields))
	for i, field := range fields {
		safe[i] = redacted(field)
	}
	encoded, err := c.encoder.EncodeEntry(entry, safe)
	if err != nil {
		return err
	}
	defer encoded.Free()
	line := encoded.Bytes()
	if c.text != nil {
		line = c.text.appendMessage(nil, entry, c.correlationID, encoded.String())
	}
	c.sink.batch(line)
	return c.sink.flush()
}

func (c *core) Sync() error { return c.sink.flush() }

func redacted(field zapcore.Field) zapcore.Field {
	if err, ok := field.Interface.(error); ok && field.Type == zapcore.ErrorType {
		return zap.String(field.Key, redact.Error(err))
	}
	return field
}
