// Package logger writes zero's logs, as text or JSON, through zap.
//
// Every entry is one line, whatever its message holds, and none is sampled.
// Access lines are batched for at most 100 ms; any other line is written at
// once, after the access lines that came before it.
package logger

import (
	"io"
	"os"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/zero/zero/internal/setting"
)

const correlationKey = "correlation_id"

// A Logger is a zap logger that also writes access lines. Call its Sync method
// before the program exits. It is safe for concurrent use.
type Logger struct {
	*zap.Logger
	core *core
}

// New returns a Logger that writes to out. It asks settings, which may be
// os.Getenv or a Config's Get, for LOG_LEVEL and LOG_FORMAT. Text is coloured
// only on a terminal, and not if NO_COLOR is set.
func New(out io.Writer, settings func(key string) string) (*Logger, error) {
	r := setting.NewReader(settings)
	levelName := r.Choice("LOG_LEVEL", "info", "debug", "info", "warn", "error", "fatal", "none")
	format := r.Choice("LOG_FORMAT", "text", "text", "json")
	plain := r.String("NO_COLOR", "") != ""
	if err := r.Err(); err != nil {
		return nil, err
	}
	level, err := zapcore.ParseLevel(levelName)
	if err != nil {
		level = zapcore.InvalidLevel // "none": above every real level
	}

	c := &core{LevelEnabler: level, sink: newSink(out)}
	if format == "json" {
		c.encoder = jsonEncoder()
	} else {
		file, isFile := out.(*os.File)
		c.text = &textFormat{colour: !plain && isFile && term.IsTerminal(int(file.Fd()))}
		c.encoder = fieldEncoder()
	}
	return &Logger{Logger: zap.New(c), core: c}, nil
}

// For returns a logger whose every line carries correlationID.
func (l *Logger) For(correlationID string) *zap.Logger {
	return l.With(zap.String(correlationKey, correlationID))
}

func jsonEncoder() zapcore.Encoder {
	return zapcore.NewJSONEncoder(zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", NameKey: "logger", MessageKey: "message", StacktraceKey: "stack",
		EncodeTime:     zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	})
}

// fieldEncoder writes only what follows the message in a text line.
func fieldEncoder() zapcore.Encoder {
	return zapcore.NewJSONEncoder(zapcore.EncoderConfig{
		NameKey: "logger", StacktraceKey: "stack", SkipLineEnding: true,
		EncodeTime:     zapcore.RFC3339TimeEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	})
}
