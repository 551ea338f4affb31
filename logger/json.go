package logger

import (
	"encoding/json"
	"strconv"
	"strings"

	"go.uber.org/zap/zapcore"
)

func jsonEncoder() zapcore.Encoder {
	return zapcore.NewJSONEncoder(zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", NameKey: "logger", MessageKey: "message", StacktraceKey: "stack",
		EncodeTime:     zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	})
}

// appendJSONAccess writes what jsonEncoder would, without its allocations.
func appendJSONAccess(line []byte, clock *clock, a *Access, failure string) []byte {
	line = append(append(line, `{"level":"`...), a.Level.String()...)
	line = clock.appendTimestamp(append(line, `","time":"`...), a.End)
	if a.Service == "" {
		line = append(line, `","message":"request"`...)
	} else {
		line = append(line, `","message":"call"`...)
	}
	line = appendIfSet(line, `,"`+correlationKey+`":`, a.CorrelationID)
	line = appendString(line, `,"method":`, a.Method)
	if a.Service == "" {
		line = appendString(line, `,"path":`, a.Path)
	} else {
		line = appendString(line, `,"service":`, a.Service)
		line = appendString(line, `,"url":`, a.Origin, a.Path)
		line = strconv.AppendInt(append(line, `,"attempt":`...), int64(a.Attempt), 10)
	}
	line = strconv.AppendInt(append(line, `,"status":`...), int64(a.Status), 10)
	line = strconv.AppendInt(append(line, `,"duration_us":`...), a.Duration.Microseconds(), 10)
	line = appendIfSet(line, `,"endpoint":`, a.Endpoint)
	line = appendIfSet(line, `,"trace_id":`, a.TraceID)
	line = appendIfSet(line, `,"error":`, failure)
	return append(line, "}\n"...)
}

func appendIfSet(line []byte, prefix, value string) []byte {
	if value == "" {
		return line
	}
	return appendString(line, prefix, value)
}

// appendString appends prefix, and then the parts as one JSON string.
func appendString(line []byte, prefix string, parts ...string) []byte {
	line = append(append(line, prefix...), '"')
	for _, part := range parts {
		if needsEscaping(part) {
			quoted, _ := json.Marshal(strings.Clone(part)) // a string always encodes; the copy keeps the Access off the heap
			line = append(line, quoted[1:len(quoted)-1]...)
		} else {
			line = append(line, part...)
		}
	}
	return append(line, '"')
}

func needsEscaping(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return true
		}
	}
	return false
}
