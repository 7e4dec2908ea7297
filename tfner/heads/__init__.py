"""The heads, which turn the words' states into entities. Each owns its targets, loss, decoding and calibration.

`base` is their interface, and `kinds` their table. The other modules serve the heads that give each word a tag, and no
package above this one knows of those tags.
"""
