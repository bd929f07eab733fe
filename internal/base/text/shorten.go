package text

import (
	"regexp"
	"strings"
)

var linkPattern = regexp.MustCompile(`https?://\S+`)

// LastLink is the last URL in a message, or "".
func LastLink(message string) string {
	links := linkPattern.FindAllString(message, -1)
	if len(links) == 0 {
		return ""
	}
	return links[len(links)-1]
}

// Shorten cuts a message to at most limit bytes, and never inside a URL. It keeps the last URL if that fits,
// because a message often ends with where to go: Let's Encrypt lifts the pause of an account through such a link.
func Shorten(message string, limit int) string {
	if len(message) <= limit {
		return message
	}
	ending := "…"
	end := limit - len(ending)
	if link := LastLink(message); link != "" && len(link) < end && strings.LastIndex(message, link)+len(link) > end {
		ending += " " + link
		end = limit - len(ending)
	}
	for _, link := range linkPattern.FindAllStringIndex(message, -1) {
		if link[0] < end && end < link[1] {
			end = link[0]
		}
	}
	return strings.ToValidUTF8(message[:end], "") + ending
}
