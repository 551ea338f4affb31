// Package logger writes zero's logs, as text or JSON, through zap.
//
// Every entry is one line, whatever its message holds, and none is sampled.
// Access lines are batched for at most 100 ms; any other line is written at
// once, after the access lines that came before it. An output that blocks
// hangs nobody: lines wait in a bounded buffer, and any loss is counted.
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

var (
	levelNames = []string{"debug", "info", "warn", "error", "fatal", "none"}
	levels     = map[string]zapcore.Level{
		"debug": zapcore.DebugLevel, "info": zapcore.InfoLevel, "warn": zapcore.WarnLevel, "error": zapcore.ErrorLevel,
		"fatal": zapcore.FatalLevel, "none": zapcore.InvalidLevel, // above every real level
	}
)

// A Logger is a zap logger that also writes access lines. Call FlushBeforeExit
// when the program ends. It is safe for concurrent use.
type Logger struct {
	*zap.Logger
	core *core
}

// New returns a Logger that writes to out. It asks getenv, which may be
// os.Getenv or a Config's Get, for LOG_LEVEL, LOG_FORMAT and ZERO_LOG_TIMEZONE.
// Text is coloured only on a terminal, and not if NO_COLOR is set.
func New(out io.Writer, getenv func(key string) string) (*Logger, error) {
	r := setting.NewReader(getenv)
	level := levels[r.Choice("LOG_LEVEL", "info", levelNames...)]
	format := r.Choice("LOG_FORMAT", "text", "text", "json")
	plain := r.String("NO_COLOR", "") != ""
	clock := readClock(r)
	if err := r.Err(); err != nil {
		return nil, err
	}

	c := &core{AtomicLevel: zap.NewAtomicLevelAt(level), clock: clock}
	c.sink = &sink{out: out, stderr: os.Stderr, lossLine: c.lossLine}
	if format == "json" {
		c.encoder = jsonEncoder()
	} else {
		file, isFile := out.(*os.File)
		c.text = &textFormat{colour: !plain && isFile && term.IsTerminal(int(file.Fd())), clock: clock}
		c.encoder = fieldEncoder()
	}
	return &Logger{Logger: zap.New(c), core: c}, nil
}

// For returns a logger whose every line carries correlationID.
func (l *Logger) For(correlationID string) *zap.Logger {
	return l.With(zap.String(correlationKey, correlationID))
}

// SetLevel changes the level of l and of every logger made from it.
func (l *Logger) SetLevel(level zapcore.Level) { l.core.SetLevel(level) }

// PrintsTraceID reports whether an access line of that level shows its TraceID.
func (l *Logger) PrintsTraceID(level zapcore.Level) bool {
	return l.core.text == nil && l.core.Enabled(level)
}

// Healthy reports false while the output is blocked, or so slow that lines are dropped.
func (l *Logger) Healthy() bool { return l.core.sink.healthy() }

// Dropped returns how many lines were lost to a blocked or failing output.
func (l *Logger) Dropped() int { return l.core.sink.droppedLines() }

// FlushBeforeExit waits at most three seconds for the lines that are unwritten,
// and says on standard error how many were lost. It returns no error, since a
// program that printed one to the same blocked pipe would never exit.
func (l *Logger) FlushBeforeExit() { l.core.sink.flushBeforeExit() }
