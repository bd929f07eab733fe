//go:build bench

package bench

import (
	"fmt"
	"html"
	"strings"
)

const (
	chartWidth, chartMargin = 760, 16
	barWidth, barHeight     = 480, 12
	rowHeight               = 62
)

// chart draws signpost beside the peers' best median in each row that has both. Each row has its own scale, from zero.
func (r *results) chart() string {
	var b strings.Builder
	y := 52
	for _, row := range rows() {
		ours, measured := r.median(row.title, signpost)
		best, theirs := r.bestPeer(row)
		if !measured || theirs == 0 {
			continue
		}
		fmt.Fprintf(&b, `<text x="%d" y="%d" font-weight="600">%s</text>`+"\n", chartMargin, y+12, html.EscapeString(row.title))
		bar := func(y int, value float64, colour, label string) {
			width := max(1, barWidth*value/max(ours, theirs))
			fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%s  %s</text>`+"\n",
				chartMargin, y, width, barHeight, colour, chartMargin+width+6, y+barHeight-1, row.unit.format(value), label)
		}
		bar(y+19, ours, "#0b6bcb", "signpost")
		bar(y+35, theirs, "#9aa4af", "peer, "+string(best))
		y += rowHeight
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%[3]d" y="30" font-size="15">signpost beside external-dns and cert-manager at their best. Medians; shorter is better.</text>
%[4]s</svg>
`, chartWidth, y, chartMargin, b.String())
}

// bestPeer finds the peers' lowest median, which is 0 if there is none.
func (r *results) bestPeer(of row) (best subject, lowest float64) {
	for _, s := range []subject{fastest, unchecked, byDefault} {
		if value, ok := r.median(of.title, s); ok && (best == "" || value < lowest) {
			best, lowest = s, value
		}
	}
	return best, lowest
}
