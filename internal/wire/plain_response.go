package wire

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// This file reads the commonest response with fewer allocations than net/http,
// and builds no map of its headers for a call that wants only the body. Whatever
// it does not recognise, it leaves unread for net/http.

// A plainHead is what matters of a 2xx response whose body has a stated length
// and no coding, on a connection that stays open.
type plainHead struct {
	size, status           int
	length                 int64
	contentType, keepAlive []byte
	hasPragma              bool // net/http may add a Cache-Control for it
}

// parsePlainHead reports whether text starts with a whole head of that kind.
func parsePlainHead(text []byte) (head plainHead, ok bool) {
	line, rest, ok := cutLine(text)
	code, isSuccess := bytes.CutPrefix(line, []byte("HTTP/1.1 20"))
	if !ok || !isSuccess || len(code) < 2 || code[0] < '0' || code[0] > '3' || code[1] != ' ' {
		return head, false
	}
	head.status, head.length = http.StatusOK+int(code[0]-'0'), -1
	for {
		if line, rest, ok = cutLine(rest); !ok {
			return head, false
		}
		if len(line) == 0 {
			head.size = len(text) - len(rest)
			return head, head.length > 0
		}
		name, value, ok := bytes.Cut(line, []byte(":"))
		if !ok || !head.addField(name, bytes.Trim(value, " \t")) {
			return head, false
		}
	}
}

// cutLine takes a line that ends in CRLF and holds no other control character but a tab.
func cutLine(text []byte) (line, rest []byte, ok bool) {
	for i, char := range text {
		if char < ' ' && char != '\t' || char == 0x7f {
			rest, ok = bytes.CutPrefix(text[i:], []byte("\r\n"))
			return text[:i], rest, ok
		}
	}
	return nil, nil, false
}

func (h *plainHead) addField(name, value []byte) (ok bool) {
	for _, char := range name {
		if !httpguts.IsTokenRune(rune(char)) {
			return false
		}
	}
	is := func(text []byte, word string) bool {
		return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
	}
	switch {
	case is(name, "Content-Length"):
		length, err := strconv.ParseUint(string(value), 10, 63)
		ok, h.length = err == nil && h.length < 0, int64(length)
	case is(name, "Content-Type"):
		ok, h.contentType = h.contentType == nil && len(value) > 0, value
	case is(name, "Keep-Alive"):
		ok, h.keepAlive = h.keepAlive == nil && len(value) > 0, value
	case is(name, "Connection"):
		ok = is(value, "keep-alive")
	case is(name, "Pragma"):
		ok, h.hasPragma = true, true
	default:
		ok = len(name) > 0 && !is(name, "Transfer-Encoding") && !is(name, "Content-Encoding")
	}
	return ok
}

// plainHeaders remembers a connection's last header, which its responses share.
type plainHeaders struct {
	header                 http.Header
	contentType, keepAlive string
}

func (p *plainHeaders) headerFor(head *plainHead) http.Header {
	if p.header == nil || p.contentType != string(head.contentType) || p.keepAlive != string(head.keepAlive) {
		*p = plainHeaders{http.Header{}, string(head.contentType), string(head.keepAlive)}
		for name, value := range map[string]string{"Content-Type": p.contentType, "Keep-Alive": p.keepAlive} {
			if value != "" {
				p.header.Set(name, value)
			}
		}
	}
	return p.header
}

// fillFromHead gives r the status line and every header of text, a plain head. They all share its memory.
func fillFromHead(r *http.Response, text string) {
	line, rest, _ := strings.Cut(text, "\r\n")
	r.Proto, r.Status, _ = strings.Cut(line, " ")
	r.ProtoMajor, r.ProtoMinor = 1, 1
	values := make([]string, strings.Count(rest, "\n")-1)
	r.Header = make(http.Header, len(values))
	for i := range values {
		line, rest, _ = strings.Cut(rest, "\n")
		name, value, _ := strings.Cut(line, ":")
		name, values[i] = http.CanonicalHeaderKey(name), textproto.TrimString(value)
		if earlier := r.Header[name]; earlier == nil {
			r.Header[name] = values[i : i+1 : i+1]
		} else {
			r.Header[name] = append(earlier, values[i])
		}
	}
}

type plainBody struct {
	source *bufio.Reader
	unread int64
}

// readPlainResponse returns nil, and reads nothing, if the response is of any other kind.
func readPlainResponse(source *bufio.Reader, headers *plainHeaders, bodyOnly bool) *http.Response {
	arrived, _ := source.Peek(source.Buffered())
	head, ok := parsePlainHead(arrived)
	if !ok || head.hasPragma && !bodyOnly {
		return nil
	}
	both := &struct { // in one allocation
		response http.Response
		body     plainBody
	}{body: plainBody{source, head.length}}
	r := &both.response
	r.StatusCode, r.ContentLength, r.Body = head.status, head.length, &both.body
	if bodyOnly {
		r.Header = headers.headerFor(&head)
	} else {
		fillFromHead(r, string(arrived[:head.size]))
	}
	_, _ = source.Discard(head.size) // it is buffered
	return r
}

func (r *plainBody) Read(p []byte) (n int, err error) {
	if r.unread > 0 {
		n, err = r.source.Read(p[:min(int64(len(p)), r.unread)])
		r.unread -= int64(n)
	}
	switch {
	case r.unread == 0:
		return n, io.EOF
	case err == io.EOF:
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// Close leaves the connection to the directBody that wraps r.
func (r *plainBody) Close() error { return nil }
