//go:build !race

package service_test

import "testing"

func TestOneHundredThousandCallsOverHTTP1(t *testing.T) { wantFlat(t, false, 100_000) }
func TestOneHundredThousandCallsOverHTTP2(t *testing.T) { wantFlat(t, true, 100_000) }
