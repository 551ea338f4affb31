package main

import (
	"fmt"
	"html"
)

// A panel of the chart has a bar for each server.
type panel struct{ workload, caption string }

func panels() []panel {
	return []panel{
		{"call", "fetch a key set, decode it, answer with it"},
		{"large", "the same with 100 KB"},
		{"post", "bind 2 KB, send it on, answer"},
		{"json", "answer a small object"},
	}
}

func canChart(f *figures) bool {
	for _, p := range panels() {
		for _, s := range servers() {
			if _, measured := f.Median(row{p.workload, requestsPerSecond}, s.name); !measured {
				return false
			}
		}
	}
	return true
}

// drawChart returns an SVG of the panels, two abreast, each to its own scale.
func drawChart(f *figures) []byte {
	const (
		margin, top             = 20, 64
		panelWidth, panelHeight = 420, 160
		labelWidth, longestBar  = 125, 220
		lineHeight              = 23
	)
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>%[3]s</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="%[4]d" y="32" font-size="16" font-weight="bold">%[3]s</text>
`, 2*panelWidth+margin, top+len(panels())/2*panelHeight-margin, "Requests per second on one core (more is better)", margin)

	for i, p := range panels() {
		r := row{p.workload, requestsPerSecond}
		x, y := margin+i%2*panelWidth, top+i/2*panelHeight
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" font-size="13"><tspan font-weight="bold">%s</tspan>: %s</text>`+"\n", x, y, p.workload, p.caption)
		var best float64
		for _, s := range servers() {
			value, _ := f.Median(r, s.name)
			best = max(best, value)
		}
		for _, s := range servers() {
			y += lineHeight
			value, _ := f.Median(r, s.name)
			length, colour := int(value/best*longestBar), "#afb8c1"
			if s.name == zero {
				colour = "#0969da"
			}
			svg = fmt.Appendf(svg, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%d" height="16" fill="%s"/><text x="%d" y="%[2]d">%[9]s</text>`+"\n",
				x, y, html.EscapeString(s.title), x+labelWidth, y-12, length, colour, x+labelWidth+length+6, formatFigure(value))
		}
	}
	return append(svg, "</svg>\n"...)
}
