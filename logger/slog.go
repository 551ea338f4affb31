package logger

import (
	"context"
	"log/slog"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/zero/zero/internal/correlation"
)

// Slog returns a logger that writes the same lines, with the correlation ID of
// the context that it is given.
func (l *Logger) Slog() *slog.Logger { return slog.New(&slogHandler{core: l.core}) }

// A slogHandler keeps its groups out of the core, so that the correlation ID
// stays at the top level and a group with no fields is left out.
type slogHandler struct {
	core   zapcore.Core
	groups []slogGroup // outermost first
}

type slogGroup struct {
	name   string
	fields []zapcore.Field
}

func (h *slogHandler) Enabled(_ context.Context, level slog.Level) bool {
	return h.core.Enabled(zapLevel(level))
}

func (h *slogHandler) Handle(ctx context.Context, record slog.Record) error {
	fields := make([]zapcore.Field, 0, record.NumAttrs())
	for attr := range record.Attrs {
		fields = appendFields(fields, attr)
	}
	for _, group := range slices.Backward(h.groups) {
		fields = appendGroup(nil, group.name, slices.Concat(group.fields, fields))
	}
	core := h.core
	if scope := correlation.From(ctx); scope != nil {
		core = core.With([]zapcore.Field{zap.String(correlationKey, scope.ID)})
	}
	return core.Write(zapcore.Entry{Level: zapLevel(record.Level), Time: record.Time, Message: record.Message}, fields)
}

func (h *slogHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	if len(h.groups) == 0 {
		return &slogHandler{core: h.core.With(appendFields(nil, attrs...))}
	}
	groups := slices.Clone(h.groups)
	innermost := &groups[len(groups)-1]
	innermost.fields = appendFields(slices.Clip(innermost.fields), attrs...)
	return &slogHandler{h.core, groups}
}

func (h *slogHandler) WithGroup(name string) slog.Handler {
	return &slogHandler{h.core, append(slices.Clip(h.groups), slogGroup{name: name})}
}

func appendFields(fields []zapcore.Field, attrs ...slog.Attr) []zapcore.Field {
	for _, attr := range attrs {
		value := attr.Value.Resolve()
		if value.Kind() == slog.KindGroup {
			fields = appendGroup(fields, attr.Key, appendFields(nil, value.Group()...))
		} else if attr.Key != "" || value.Any() != nil {
			fields = append(fields, redacted(zap.Any(attr.Key, value.Any())))
		}
	}
	return fields
}

func appendGroup(fields []zapcore.Field, name string, members []zapcore.Field) []zapcore.Field {
	if name == "" || len(members) == 0 {
		return append(fields, members...)
	}
	return append(fields, zap.Dict(name, members...))
}

func zapLevel(level slog.Level) zapcore.Level {
	switch {
	case level >= slog.LevelError:
		return zapcore.ErrorLevel
	case level >= slog.LevelWarn:
		return zapcore.WarnLevel
	case level >= slog.LevelInfo:
		return zapcore.InfoLevel
	}
	return zapcore.DebugLevel
}
