// Package json is zero's JSON codec: the results of encoding/json at the speed
// of goccy/go-json. Whatever that library would treat differently, failures
// included, is left to encoding/json.
package json

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	goccy "github.com/goccy/go-json"
)

// Append appends to dst what encoding/json.Marshal returns for v. It does not
// allocate when dst has room, unless v holds interface values or marshalers
// that do. A value that is cyclic, or nested more than 10,000 deep, is an
// error. So is a string that is not UTF-8, which encoding/json would change.
// On error dst is returned as it was.
func Append(dst []byte, v any) ([]byte, error) {
	out, err := encode(dst, v)
	if err == nil {
		err = checkText(v, out[len(dst):])
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

func encode(dst []byte, v any) ([]byte, error) {
	out, ok := dst, false
	switch r := (router{direction: encoding}).routeAny(v, 0); {
	case r >= tooDeep:
		return nil, &json.UnsupportedValueError{
			Value: reflect.ValueOf(v),
			Str:   fmt.Sprintf("%T has a cycle or is nested more than %d deep", v, maxDepth),
		}
	case r == uncompiled:
		out, ok = appendFirst(dst, v)
	case r == fast:
		out, ok = appendFast(dst, v)
	}
	if ok {
		return out, nil
	}
	encoded, err := json.Marshal(v)
	return append(dst, encoded...), err
}

// Unmarshal is encoding/json.Unmarshal, with the same errors. It never writes
// to data, and nothing that it decodes or hands to an unmarshaler to keep shares
// memory with data or any other reused buffer. Malformed input leaves v as it
// was. After any other error v may be partly filled, and its unmarshalers may
// have been called twice.
func Unmarshal(data []byte, v any) error {
	if used, err := unmarshalFast(data, v); used && err == nil {
		return nil
	}
	return unmarshalStandard(data, v)
}

// UnmarshalOnce is [Unmarshal] without the second pass that gives a failure the
// error of encoding/json. An unmarshaler's error is still returned as it is.
func UnmarshalOnce(data []byte, v any) error {
	if used, err := unmarshalFast(data, v); used {
		return err
	}
	return unmarshalStandard(data, v)
}

// unmarshalStandard copies data, as encoding/json passes its input to unmarshalers, which may keep it.
func unmarshalStandard(data []byte, v any) error { return json.Unmarshal(bytes.Clone(data), v) }

// unmarshalFast decodes with the library, if that may be used.
func unmarshalFast(data []byte, v any) (used bool, err error) {
	pointer := reflect.ValueOf(v)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() || !(router{direction: decoding}).route(pointer, 0, 0).isFastFor(data) {
		return false, nil
	}
	// Malformed input must leave the target as it was, and the library writes as
	// it parses. An empty target can be emptied again; any other costs a check.
	target := pointer.Elem()
	empty := target.IsZero()
	if !empty && !goccy.Valid(data) {
		return false, nil
	}
	err = goccy.Unmarshal(data, v)
	if err != nil && empty {
		target.SetZero()
	}
	return true, err
}

// An appender is the writer through which the library encodes without
// allocating its result.
type appender struct {
	encoder *goccy.Encoder
	out     []byte
}

var appenders = sync.Pool{New: func() any {
	a := new(appender)
	a.encoder = goccy.NewEncoder(a)
	return a
}}

// Write takes one whole document and drops the newline after it.
func (a *appender) Write(line []byte) (int, error) {
	a.out = append(a.out, line[:len(line)-1]...)
	return len(line), nil
}

// compiling is held while the library first encodes a type. It would compile the
// type in every goroutine that came before the first had finished, so those use
// encoding/json. They cannot wait: a marshaler may itself call Append.
var compiling sync.Mutex

// appendFirst is appendFast for a v with some type that is not yet compiled.
func appendFirst(dst []byte, v any) ([]byte, bool) {
	if !compiling.TryLock() {
		return dst, false
	}
	defer compiling.Unlock()
	out, ok := appendFast(dst, v)
	router{direction: encoding, markCompiled: true}.routeAny(v, 0)
	return out, ok
}

func appendFast(dst []byte, v any) ([]byte, bool) {
	a := appenders.Get().(*appender)
	a.out = dst
	err := a.encoder.Encode(v)
	dst, a.out = a.out, nil
	appenders.Put(a)
	return dst, err == nil
}
