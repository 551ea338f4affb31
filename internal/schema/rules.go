package schema

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxExactInteger is the last of the whole numbers that a float64 holds with no gap.
const maxExactInteger = 1 << 53

// checkScalar records the first rule of n that v breaks.
func (d *Decoder) checkScalar(n *Node, v reflect.Value) (ok bool) {
	var problem string
	switch {
	case n.allowed != nil && !n.allowed[n.enumKey(v)]:
		names := make([]string, len(n.schema.Enum))
		for i, value := range n.schema.Enum {
			names[i] = fmt.Sprint(value)
		}
		problem = "must be one of " + strings.Join(names, ", ")
	case v.Kind() == reflect.String:
		problem = n.stringProblem(v.String())
	case v.Kind() != reflect.Bool:
		problem = n.numberProblem(v)
	}
	if problem != "" {
		d.fault(problem)
	}
	return problem == ""
}

// enumKey makes the values of an enum and of a field comparable, whatever their Go types.
func (n *Node) enumKey(v reflect.Value) any {
	switch {
	case v.Kind() == reflect.String:
		return v.String()
	case v.Kind() == reflect.Bool:
		return v.Bool()
	case v.CanFloat() && n.schema.Type == "integer":
		return strconv.FormatFloat(v.Float(), 'f', 0, 64)
	case v.CanFloat() && n.typ.Kind() == reflect.Float32:
		return float32(v.Float())
	case v.CanFloat():
		return v.Float()
	}
	return decimal(v)
}

func (n *Node) stringProblem(text string) string {
	s := n.schema
	if s.MinLength != nil || s.MaxLength != nil {
		if problem := countProblem(utf8.RuneCountInString(text), s.MinLength, s.MaxLength, "character"); problem != "" {
			return problem
		}
	}
	switch {
	case n.pattern != nil && !n.pattern.MatchString(text):
		if s.PatternDescription != "" {
			return "must be " + s.PatternDescription
		}
		return "must match " + s.Pattern
	case n.format != nil && !n.format(text):
		return "must be a valid " + s.Format
	}
	return ""
}

func (n *Node) numberProblem(v reflect.Value) string {
	text := func(limit *float64) string { return strconv.FormatFloat(*limit, 'f', -1, 64) }
	switch s := n.schema; {
	case s.Minimum != nil && compare(v, *s.Minimum) < 0:
		return "must be at least " + text(s.Minimum)
	case s.Maximum != nil && compare(v, *s.Maximum) > 0:
		return "must be at most " + text(s.Maximum)
	case s.ExclusiveMinimum != nil && compare(v, *s.ExclusiveMinimum) <= 0:
		return "must be more than " + text(s.ExclusiveMinimum)
	case s.ExclusiveMaximum != nil && compare(v, *s.ExclusiveMaximum) >= 0:
		return "must be less than " + text(s.ExclusiveMaximum)
	case s.MultipleOf != nil && !isMultiple(decimal(v), text(s.MultipleOf)):
		return "must be a multiple of " + text(s.MultipleOf)
	}
	return ""
}

// compare is exact for integers of any size. A float32 meets the limit at its own precision.
func compare(v reflect.Value, limit float64) int {
	var rounded float64
	switch {
	case v.Kind() == reflect.Float32:
		return cmp.Compare(v.Float(), float64(float32(limit)))
	case v.CanFloat():
		return cmp.Compare(v.Float(), limit)
	case v.CanInt():
		rounded = float64(v.Int())
	default:
		rounded = float64(v.Uint())
	}
	if rounded != limit || math.Abs(limit) < maxExactInteger {
		return cmp.Compare(rounded, limit)
	}
	exact, _ := new(big.Rat).SetString(decimal(v))
	return exact.Cmp(new(big.Rat).SetFloat64(limit))
}

// isMultiple works in decimal, in which 0.3 is a multiple of 0.1.
func isMultiple(number, step string) bool {
	a, _ := new(big.Rat).SetString(number)
	b, _ := new(big.Rat).SetString(step)
	return a.Quo(a, b).IsInt()
}

func decimal(v reflect.Value) string {
	switch {
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	}
	return strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
}

func countProblem(count int, least, most *int, noun string) string {
	bound, limit := "least", least
	if least == nil || count >= *least {
		if most == nil || count <= *most {
			return ""
		}
		bound, limit = "most", most
	}
	if *limit != 1 {
		noun += "s"
	}
	return fmt.Sprintf("must have at %s %d %s", bound, *limit, noun)
}

// checkList applies the rules of a list for which count elements were sent.
// Elements with faults may be unset, so then they are not compared.
func (d *Decoder) checkList(n *Node, v reflect.Value, count int, elementsValid bool) {
	if problem := countProblem(count, n.schema.MinItems, n.schema.MaxItems, "item"); problem != "" {
		d.fault(problem)
		return
	}
	if !n.schema.UniqueItems || !elementsValid || count < 2 {
		return
	}
	seen, e := make(map[string]bool, count), encoder{forComparison: true}
	for i := range count {
		e.out = e.out[:0]
		d.stopIf(e.value(n.elem, v.Index(i), 0))
		// A recursive type has each item encoded again at every level, and then copied.
		if d.stopIf(d.budget.SpendOnElements(reflect.TypeFor[byte](), len(e.out))); d.stopped != nil {
			return
		}
		if seen[string(e.out)] {
			d.fault("must not have the same item twice")
			return
		}
		seen[string(e.out)] = true
	}
}

func (d *Decoder) checkMemberCount(n *Node, count int) {
	if problem := countProblem(count, n.schema.MinProperties, n.schema.MaxProperties, "member"); problem != "" {
		d.fault(problem)
	}
}

// finishObject applies the rules that depend on which members were present, and the defaults of the rest.
func (d *Decoder) finishObject(n *Node, v reflect.Value, present []bool, inForm bool) {
	faultAt := func(m *Member, message string) {
		name := m.Name
		if inForm {
			name = cmp.Or(m.formName, name)
		}
		d.path.PushMember(name)
		d.fault(message)
		d.path.Pop()
	}
	var names []string
	for i, m := range n.object.members {
		switch {
		case present[i]:
			for _, needed := range m.needs {
				if !present[needed] {
					faultAt(n.object.members[needed], "is required with "+m.Name)
				}
			}
			if n.kind == partial {
				names = append(names, m.Name)
			}
		case m.Required:
			faultAt(m, "is required")
		case n.kind != partial:
			d.setDefaults(m, v)
		}
	}
	if n.kind == partial {
		v.Field(presentField).Set(reflect.ValueOf(names))
	}
}

// setDefaults gives an absent member of the struct v its default, or those of its own members.
func (d *Decoder) setDefaults(m *Member, v reflect.Value) {
	if m.defaultJSON != "" {
		d.setDefault(m, m.target(v))
	} else if m.Node.kind == object {
		for _, inner := range m.Node.object.members {
			d.setDefaults(inner, m.target(v))
		}
	}
}

// setDefault decodes the default anew, so that no two requests share a slice or a map.
func (d *Decoder) setDefault(m *Member, v reflect.Value) { d.document(m.Node, v, m.defaultJSON) }
