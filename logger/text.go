package logger

import (
	"strconv"
	"time"
	"unicode/utf8"

	"go.uber.org/zap/zapcore"
)

// blankID keeps the columns of a line without a correlation ID in place.
const blankID = "                                    "

// textFormat lays lines out as
//
//	INFO [15:04:05] message {"field":1}
//	INFO [15:04:05] correlation-id<tab> 200 1ms GET /path
type textFormat struct {
	colour bool
	clock  *clock
}

// fieldEncoder writes only what follows the message in a text line.
func fieldEncoder() zapcore.Encoder {
	return zapcore.NewJSONEncoder(zapcore.EncoderConfig{
		NameKey: "logger", StacktraceKey: "stack", SkipLineEnding: true,
		EncodeTime:     zapcore.RFC3339TimeEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	})
}

func (f *textFormat) appendMessage(line []byte, entry zapcore.Entry, correlationID, fields string) []byte {
	line = f.appendPrefix(line, entry.Level, entry.Time)
	if correlationID != "" {
		line = append(appendEscaped(line, correlationID), "\t "...)
	}
	line = appendEscaped(line, entry.Message)
	if fields != "{}" {
		line = appendEscaped(append(line, ' '), fields)
	}
	return append(line, '\n')
}

func (f *textFormat) appendAccess(line []byte, a *Access, failure string) []byte {
	line = f.appendPrefix(line, a.Level, a.End)
	if a.CorrelationID == "" {
		line = append(line, blankID...)
	}
	line = append(appendEscaped(line, a.CorrelationID), "\t "...)
	if a.Status == 0 {
		line = append(line, "---"...)
	} else {
		line = strconv.AppendInt(line, int64(a.Status), 10)
	}
	line = append(strconv.AppendInt(append(line, ' '), a.Duration.Milliseconds(), 10), "ms "...)
	line = append(appendEscaped(line, a.Method), ' ')
	line = appendEscaped(appendEscaped(line, a.Origin), a.Path)
	if a.Endpoint != "" {
		line = appendEscaped(append(line, " endpoint="...), a.Endpoint)
	}
	if a.Attempt > 1 {
		line = strconv.AppendInt(append(line, " attempt="...), int64(a.Attempt), 10)
	}
	if failure != "" {
		line = appendQuoted(append(line, " error="...), failure)
	}
	return append(line, '\n')
}

// appendQuoted is strconv.AppendQuote, which is slow on plain text. An outage puts an error on every line.
func appendQuoted(line []byte, text string) []byte {
	if needsEscaping(text) {
		return strconv.AppendQuote(line, text)
	}
	return append(append(append(line, '"'), text...), '"')
}

func (f *textFormat) appendPrefix(line []byte, level zapcore.Level, now time.Time) []byte {
	name, colour := level.CapitalString(), "\x1b[31m"
	switch level {
	case zapcore.DebugLevel:
		colour = "\x1b[90m"
	case zapcore.InfoLevel:
		name, colour = " INFO", "\x1b[36m"
	case zapcore.WarnLevel:
		name, colour = " WARN", "\x1b[33m"
	}
	if f.colour {
		line = append(append(append(line, colour...), name...), "\x1b[0m"...)
	} else {
		line = append(line, name...)
	}
	return append(append(append(line, " ["...), f.clock.second(now).timeOfDay...), "] "...)
}

// appendEscaped escapes whatever could end the line or control a terminal.
func appendEscaped(line []byte, text string) []byte {
	for text != "" {
		plain := 0
		for plain < len(text) && text[plain]-' ' <= '~'-' ' {
			plain++
		}
		line, text = append(line, text[:plain]...), text[plain:]
		if text != "" {
			_, size := utf8.DecodeRuneInString(text)
			quoted := strconv.Quote(text[:size])
			line, text = append(line, quoted[1:len(quoted)-1]...), text[size:]
		}
	}
	return line
}
