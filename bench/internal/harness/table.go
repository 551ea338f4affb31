package harness

import "slices"

// A Table holds every round's value for each of its cells. The zero Table is empty.
type Table[Row, Column comparable] struct {
	Rows   []Row // in the order first added
	values map[Row]map[Column][]float64
}

// Add records one round's value.
func (t *Table[Row, Column]) Add(row Row, column Column, value float64) {
	if t.values == nil {
		t.values = map[Row]map[Column][]float64{}
	}
	if t.values[row] == nil {
		t.Rows, t.values[row] = append(t.Rows, row), map[Column][]float64{}
	}
	t.values[row][column] = append(t.values[row][column], value)
}

// Median returns the median of a cell's rounds, if it has any.
func (t *Table[Row, Column]) Median(row Row, column Column) (median float64, measured bool) {
	values := t.values[row][column]
	return Median(values), len(values) > 0
}

// MedianRatio returns the median, over the rounds, of one cell's value divided by
// another's. A round that was slow for both then moves it little.
func (t *Table[Row, Column]) MedianRatio(row Row, numerator, denominator Column) (median float64, measured bool) {
	above, below := t.values[row][numerator], t.values[row][denominator]
	ratios := make([]float64, min(len(above), len(below)))
	for i := range ratios {
		ratios[i] = above[i] / below[i]
	}
	return Median(ratios), len(ratios) > 0
}

// Median returns the median of values, or 0 if there are none.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
