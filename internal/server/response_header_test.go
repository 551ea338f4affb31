package server

import (
	"maps"
	"net/http"
	"reflect"
	"testing"
)

func TestDefaultHeadersAreTheSameWheneverTheMapIsMade(t *testing.T) {
	defaults := []headerField{{"A", []string{"1"}}, {"A", []string{"2"}}, {"B", []string{"3"}}, {"B", []string{"4"}}, {"C", []string{"5"}}}
	for count := range len(defaults) + 1 {
		for madeBefore := range count + 1 { // the last is never
			var h responseHeader
			want := http.Header{}
			for i, field := range defaults[:count] {
				if i == madeBefore {
					h.asMap()
				}
				h.setDefault(field.name, field.values)
				if want[field.name] == nil {
					want[field.name] = field.values
				}
			}
			if sent := http.Header(maps.Collect(h.all)); !reflect.DeepEqual(sent, want) || !reflect.DeepEqual(h.asMap(), want) {
				t.Errorf("%d defaults, map made before number %d: sent %v, map %v, want %v", count, madeBefore, sent, h.asMap(), want)
			}
		}
	}
}
