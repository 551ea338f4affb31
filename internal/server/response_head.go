package server

import (
	"fmt"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/zero/zero/internal/header"
)

const (
	crlf       = "\r\n"
	sniffBytes = 512
)

// head is what a response's headers said when WriteHeader was called. They are
// written out then, in place of a copy, and endHead adds what depends on the body.
type head struct {
	status    int      // 0 until WriteHeader
	length    int64    // the Content-Length, or -1
	trailers  []string // those that the Trailer header names
	needsType bool     // the body is to be sniffed
	// needsLength says that a short body is to get a Content-Length instead of chunks.
	needsLength bool
	chunked     bool
	untilClose  bool // the body ends when the connection does
	headEnded   bool
}

func bodyAllowed(status int) bool {
	return status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}

func (w *response) WriteHeader(status int) {
	if w.status != 0 || w.output == nil {
		w.conn.server.logf("http: superfluous response.WriteHeader call with status %d", status)
		return
	}
	if status < 100 || status > 999 {
		panic(fmt.Sprintf("invalid WriteHeader code %v", status))
	}
	w.unsent = appendStatusLine(w.unsent, status)
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.status = status
		w.appendHeaders()
		return
	}
	for name, values := range w.header.all {
		if name != "Content-Length" && name != "Transfer-Encoding" {
			w.appendField(name, values...)
		}
	}
	w.unsent = append(w.unsent, crlf...)
	w.send(nil)
}

func appendStatusLine(b []byte, status int) []byte {
	b = append(strconv.AppendInt(append(b, "HTTP/1.1 "...), int64(status), 10), ' ')
	if text := http.StatusText(status); text != "" {
		return append(append(b, text...), crlf...)
	}
	return fmt.Appendf(b, "status code %d\r\n", status)
}

func (w *response) appendHeaders() {
	var length, encoding, connection []string
	hasDate := false
	w.needsType, w.needsLength = bodyAllowed(w.status), bodyAllowed(w.status)
	for name, values := range w.header.all {
		switch name {
		case "Content-Length":
			length, w.needsLength = values, false
			continue
		case "Transfer-Encoding":
			encoding = values
			continue
		case "Connection":
			connection = values
			continue
		case "Content-Type":
			w.needsType = false
			if w.status == http.StatusNotModified {
				continue
			}
		case "Content-Encoding":
			w.needsType = w.needsType && header.First(values) == ""
		case "Date":
			hasDate = true
		case "Trailer":
			w.declareTrailers(values)
		default:
			if strings.HasPrefix(name, http.TrailerPrefix) {
				w.needsLength = false
				continue
			}
		}
		w.appendField(name, values...)
	}
	if !hasDate {
		w.unsent = append(w.unsent, dateField()...)
	}
	w.appendFraming(length, encoding)
	w.appendConnection(connection)
}

// appendFraming decides how the client will find the body's end.
func (w *response) appendFraming(length, encoding []string) {
	w.length = -1
	if text := header.First(length); text != "" {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && n >= 0 {
			w.length = n
		} else {
			w.conn.server.logf("http: invalid Content-Length of %q", text)
		}
	}
	coding, useLength := header.First(encoding), w.length >= 0
	if coding != "" {
		w.needsType, w.needsLength = false, false
		if useLength && coding != "identity" {
			w.conn.server.logf("http: WriteHeader called with both Transfer-Encoding of %q and a Content-Length of %d", coding, w.length)
			useLength = false
		}
	}
	switch {
	case !bodyAllowed(w.status):
	case useLength:
		w.appendField("Content-Length", length...)
	case w.isHEAD:
	case coding == "identity":
		w.untilClose = true
	default:
		w.chunked = true
		if coding != "" && coding != "chunked" {
			w.appendField("Transfer-Encoding", encoding...)
		}
	}
}

func (w *response) appendConnection(values []string) {
	stopping := w.conn.server.stopping.Load()
	w.closeAfter = w.closeAfter || stopping || header.First(values) == "close"
	switching := w.status == http.StatusSwitchingProtocols && w.Header().Get("Upgrade") != "" &&
		httpguts.HeaderValuesContainsToken(values, "Upgrade")
	if (w.closeAfter || w.untilClose) && !switching {
		w.appendField("Connection", "close")
	} else if values != nil {
		w.appendField("Connection", values...)
	}
}

// endHead runs when the pending bytes are the start of the body or, if complete, all of it.
func (w *response) endHead(complete bool) {
	w.headEnded = true
	// A handler that writes nothing for HEAD may have a body for GET.
	if complete && w.needsLength && (!w.isHEAD || len(w.pending) > 0) {
		w.length, w.chunked = int64(len(w.pending)), false
		w.unsent = append(strconv.AppendInt(append(w.unsent, "Content-Length: "...), w.length, 10), crlf...)
	}
	if w.needsType && len(w.pending) > 0 {
		w.appendField("Content-Type", http.DetectContentType(w.pending))
	}
	if w.chunked {
		w.appendField("Transfer-Encoding", "chunked")
	}
	w.unsent = append(w.unsent, crlf...)
	if !w.fullDuplex && !w.closeAfter {
		_ = w.body.Close() // net/http discards it here
	}
}

func (w *response) declareTrailers(lists []string) {
	for _, list := range lists {
		w.needsLength = false
		for name := range strings.SplitSeq(list, ",") {
			name = http.CanonicalHeaderKey(textproto.TrimString(name))
			if httpguts.ValidTrailerHeader(name) {
				w.trailers = append(w.trailers, name)
			}
		}
	}
}

// appendTrailers ends a chunked body.
func (w *response) appendTrailers() {
	w.unsent = append(w.unsent, "0\r\n"...)
	for key, values := range w.header.all {
		if name, ok := strings.CutPrefix(key, http.TrailerPrefix); ok {
			w.appendField(name, values...)
		}
	}
	for _, name := range w.trailers {
		w.appendField(name, w.Header()[name]...)
	}
	w.unsent = append(w.unsent, crlf...)
}

// appendField drops an invalid name and turns line breaks into spaces, so that
// no header can add another.
func (w *response) appendField(name string, values ...string) {
	if !httpguts.ValidHeaderFieldName(name) {
		return
	}
	for _, value := range values {
		b := append(append(w.unsent, name...), ": "...)
		start := len(b)
		b = append(b, textproto.TrimString(value)...)
		for i, char := range b[start:] {
			if char == '\r' || char == '\n' {
				b[start+i] = ' '
			}
		}
		w.unsent = append(b, crlf...) //nolint:gocritic // b is w.unsent, grown
	}
}

type date struct {
	second int64
	field  string
}

var lastDate atomic.Pointer[date]

func dateField() string {
	now, last := time.Now(), lastDate.Load()
	if last == nil || last.second != now.Unix() {
		last = &date{now.Unix(), "Date: " + now.UTC().Format(http.TimeFormat) + crlf}
		lastDate.Store(last)
	}
	return last.field
}
