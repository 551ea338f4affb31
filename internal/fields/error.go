package fields

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxPathLength bounds the path in an error's text, as the sender chose it.
const maxPathLength = 100

// An Error is a fault at one place in the input. Its text quotes no value, so
// it is fit for a client and for a log.
type Error struct {
	Field   string // as the sender wrote it, such as lines[1].qty; empty for the whole body
	Message string // follows the field's name, as in "must be a number"
	Err     error  // the cause, or nil; its text may quote the value
}

func (e *Error) Error() string {
	if e.Field == "" {
		return "the body " + e.Message
	}
	return fmt.Sprintf("field %.*q %s", maxPathLength, e.Field, e.Message)
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// Within returns a copy of e for input that is itself the value of a field.
func (e *Error) Within(field string) *Error {
	if field != "" && e.Field != "" && e.Field[0] != '[' {
		field += "."
	}
	return &Error{field + e.Field, e.Message, e.Err}
}

// Invalid returns the error for a value that was refused, where only cause knows why.
func Invalid(cause error) *Error { return &Error{Message: "has a value that is not valid", Err: cause} }

// NotUTF8 returns the error for text that decoding or encoding would change.
func NotUTF8() *Error { return &Error{Message: "has text that is not valid UTF-8", Err: ErrNotUTF8} }

// ErrNotUTF8 is the cause of [NotUTF8].
var ErrNotUTF8 = errors.New("the text is not valid UTF-8")

// A Path leads to a value in the input. A depth-first walk keeps one, as a stack.
type Path []step

type step struct {
	name  string
	index int // -1 for a member
}

// PushMember extends p to an object's member.
func (p *Path) PushMember(name string) { *p = append(*p, step{name, -1}) }

// PushElement extends p to an array's element.
func (p *Path) PushElement(index int) { *p = append(*p, step{index: index}) }

// Pop undoes the last push.
func (p *Path) Pop() { *p = (*p)[:len(*p)-1] }

// String returns the path in the form lines[1].qty.
func (p *Path) String() string {
	var text strings.Builder
	for i, s := range *p {
		if s.index >= 0 {
			text.WriteString("[" + strconv.Itoa(s.index) + "]")
		} else if i > 0 {
			text.WriteByte('.')
		}
		text.WriteString(s.name)
	}
	return text.String()
}
