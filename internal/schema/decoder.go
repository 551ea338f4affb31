package schema

import (
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/form"
	"github.com/zero/zero/internal/jsonbody"
)

const (
	// maxFaults is how many faults end the search for more.
	maxFaults = 50
	// maxDepth bounds the nesting of the objects and lists of a body.
	maxDepth = 200
	// maxFieldName bounds the name in a fault, as the sender chose it.
	maxFieldName = 200
	// maxGuessedBytes bounds the room that slices get before their elements have come.
	maxGuessedBytes = 16 << 10
)

var errEnoughFaults = errors.New("enough faults have been found")

// A Decoder fills the input of one request, and checks each value as it is
// stored. What is checked is thus what the handler gets.
type Decoder struct {
	scanner
	path    fields.Path
	faults  []*fields.Error
	stopped error // why decoding cannot go on
	budget  jsonbody.Budget
	files   form.JSONFiles
	guessed int    // bytes
	present []bool // a stack, with a run for each open object
}

var decoders = sync.Pool{New: func() any { return new(Decoder) }}

// NewDecoder returns a Decoder that may be used until [Decoder.Release].
func NewDecoder() *Decoder {
	d := decoders.Get().(*Decoder)
	d.budget = jsonbody.NewBudget(0)
	return d
}

// Release ends the use of d.
func (d *Decoder) Release() {
	clear(d.path[:cap(d.path)]) // its names keep the body alive
	*d = Decoder{path: d.path[:0], present: d.present[:0]}
	decoders.Put(d)
}

// Faults returns the rules that the input has broken so far.
func (d *Decoder) Faults() []*fields.Error { return d.faults }

// Err returns what ended decoding, unless that was the number of faults: a
// *[fields.Error] for a body that cannot be read, or the error of a limit.
func (d *Decoder) Err() error {
	if errors.Is(d.stopped, errEnoughFaults) {
		return nil
	}
	return d.stopped
}

func (d *Decoder) stopIf(err error) {
	if err != nil && d.stopped == nil {
		d.stopped = err
	}
}

func (d *Decoder) fault(message string) { d.record(&fields.Error{Message: message}) }

// record notes a fault, if there is one, at the current path.
func (d *Decoder) record(fault *fields.Error) (ok bool) {
	if fault == nil || d.stopped != nil {
		return fault == nil
	}
	fault = fault.Within(d.path.String())
	if len(fault.Field) > maxFieldName {
		fault.Field = strings.ToValidUTF8(fault.Field[:maxFieldName], "") + "…"
	}
	if d.faults = append(d.faults, fault); len(d.faults) == maxFaults {
		d.stopped = errEnoughFaults
	}
	return false
}

// tooDeep stops decoding if that many more levels would take the path past its limit.
func (d *Decoder) tooDeep(levels int) bool {
	if len(d.path)+levels > maxDepth {
		d.stopIf(&fields.Error{Message: "is nested too deeply"})
	}
	return d.stopped != nil
}

// openObject returns the struct that takes the members, and a record of which
// are present. The record lasts until closeObject.
func (d *Decoder) openObject(n *Node, v reflect.Value) (target reflect.Value, present []bool) {
	d.stopIf(d.budget.SpendBytes(n.object.inJSON.EmbeddedSize))
	start := len(d.present)
	d.present = append(d.present, make([]bool, len(n.object.members))...)
	if n.kind == partial {
		v = v.Field(valueField)
	}
	return v, d.present[start:]
}

func (d *Decoder) closeObject(n *Node, v reflect.Value, present []bool, count int, inForm bool) {
	d.checkMemberCount(n, count)
	if n.kind == partial || n.object.hasDependents || slices.Contains(present, false) {
		d.finishObject(n, v, present, inForm)
	}
	d.present = d.present[:len(d.present)-len(present)]
}

// element makes room for the element at index, the next. It returns no value past the most that n allows.
func (d *Decoder) element(n *Node, v reflect.Value, index int) (_ reflect.Value, ok bool) {
	if most := n.schema.MaxItems; most != nil && index >= *most {
		return reflect.Value{}, false
	}
	if v.Kind() == reflect.Slice {
		if index == v.Cap() {
			added := index
			if index == 0 {
				added = d.firstCapacity(n.elem.typ)
			}
			if d.stopIf(d.budget.Spend(n.elem.typ, index+added)); d.stopped != nil {
				return reflect.Value{}, false
			}
			v.Grow(added)
		}
		v.SetLen(index + 1)
	}
	return v.Index(index), true
}

// firstCapacity guesses the room that a slice needs. Wrong guesses waste
// memory, so one request may make only so many.
func (d *Decoder) firstCapacity(elem reflect.Type) int {
	size := max(1, int(elem.Size()))
	if d.guessed >= maxGuessedBytes {
		return max(1, min(4, 64/size))
	}
	capacity := min(d.guessLength(), 1+(maxGuessedBytes-d.guessed)/size)
	d.guessed += capacity * size
	return capacity
}

// entry adds to the map v the value that fill sets. It reports whether it called fill.
func (d *Decoder) entry(n *Node, v reflect.Value, name string, fill func(reflect.Value)) bool {
	d.stopIf(d.budget.SpendOnElements(n.typ.Key(), 1))
	d.stopIf(d.budget.SpendOnElements(n.elem.typ, 1))
	if v.Len() == 0 { // a map starts with room for eight
		d.stopIf(d.budget.Spend(n.elem.typ, 8))
	}
	if d.stopped != nil {
		return false
	}
	key := reflect.New(n.typ.Key()).Elem()
	if key.Type() == reflect.TypeFor[string]() && utf8.ValidString(name) {
		key.SetString(name)
	} else if fault := fields.SetText(key, name); fault != nil {
		return d.record(&fields.Error{Message: "has a name that is not valid", Err: fault.Err})
	}
	if v.MapIndex(key).IsValid() {
		d.fault(msgRepeated)
		return false
	}
	value := reflect.New(n.elem.typ).Elem()
	fill(value)
	v.SetMapIndex(key, value)
	return true
}

const (
	msgRepeated = "appears more than once"
	msgUnknown  = "is not a known field"
	msgNotNull  = "must not be null"
)

// setTime parses text, which has the format of n.
func (d *Decoder) setTime(n *Node, v reflect.Value, text string) {
	switch n.schema.Format {
	case httpDateFormat:
		parsed, _ := http.ParseTime(text)
		v.Set(reflect.ValueOf(parsed))
	case "time":
		parsed, _ := time.Parse(timeOfDayLayout, text)
		v.Set(reflect.ValueOf(parsed))
	default:
		d.record(fields.SetText(v, text))
	}
}

// checkUnmarshaled applies the rules of a string again, as its unmarshaler may have changed it.
func (d *Decoder) checkUnmarshaled(n *Node, v reflect.Value) {
	if n.wire != nil && v.Kind() == reflect.String && n.wire.typ.Kind() == reflect.String {
		d.checkScalar(n.wire, v)
	}
}

// enter marks v as present, and returns the node and the value within any pointers and Optionals.
func (d *Decoder) enter(n *Node, v reflect.Value) (*Node, reflect.Value) {
	for ; n.kind.isWrapper(); n = n.elem {
		if n.kind == pointer {
			d.stopIf(d.budget.Spend(n.elem.typ, 1))
			v = fields.Allocate(v)
		} else {
			v.Field(presentField).SetBool(true)
			v = v.Field(valueField)
		}
	}
	return n, v
}
