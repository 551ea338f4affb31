package kv

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"strconv"

	"github.com/zero/zero"
)

const recordLine = "zero-idempotency/1 %s %s %v\r\n"

const (
	stateRunning  = "running"
	stateDone     = "done"
	stateTooLarge = "too-large"
)

// A record is what an Idempotency-Key holds: a line with the state, the request's
// fingerprint and either the owner or the status, then the headers and the body
// as in HTTP/1.1.
type record struct {
	state, fingerprint string
	owner              string // while it is running
	status             int    // once it is not
	header             http.Header
	body               []byte
}

func (r record) encode() []byte {
	var out bytes.Buffer
	if r.state == stateRunning {
		fmt.Fprintf(&out, recordLine, r.state, r.fingerprint, r.owner)
	} else {
		fmt.Fprintf(&out, recordLine, r.state, r.fingerprint, r.status)
	}
	_ = r.header.Write(&out) // a buffer does not fail
	out.WriteString("\r\n")
	out.Write(r.body)
	return out.Bytes()
}

// errBadRecord stands for the parser's errors, which quote the record.
var errBadRecord = errors.New("kv: an Idempotency-Key holds a record that is damaged, or from a later version of zero")

func decodeRecord(stored []byte) (*record, error) {
	var r record
	var last string
	in := bufio.NewReader(bytes.NewReader(stored))
	if _, err := fmt.Fscanf(in, recordLine, &r.state, &r.fingerprint, &last); err != nil {
		return nil, errBadRecord
	}
	if r.state == stateRunning {
		r.owner = last
		return &r, nil
	}
	header, err := textproto.NewReader(in).ReadMIMEHeader()
	r.status, _ = strconv.Atoi(last) // 0 if it is no number
	if err != nil || r.status < http.StatusOK || r.status >= http.StatusInternalServerError || r.state != stateDone && r.state != stateTooLarge {
		return nil, errBadRecord
	}
	r.header = http.Header(header)
	r.body, err = io.ReadAll(in)
	return &r, err
}

// replay answers a repeat, or returns the error that does.
func (r *record) replay(w http.ResponseWriter) error {
	w.Header().Set("Idempotent-Replayed", "true")
	if r.state == stateTooLarge {
		return zero.NewError(http.StatusGone, fmt.Sprintf("this request was already answered with status %d, and the response was too large to keep", r.status))
	}
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // a client that has left can ask again
	return nil
}
