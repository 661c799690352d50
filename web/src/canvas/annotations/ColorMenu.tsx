import { Palette } from "lucide-react"
import { ANNOTATION_COLORS } from "../../model/annotations"
import { IconButton } from "../../ui/IconButton"
import { Menu, MenuItem } from "../../ui/Menu"
import { setAnnotationColor } from "../commands/annotate"
import { useCanvasContext } from "../context"

/** Colours the selected frames and notes. */
export function ColorMenu() {
  const context = useCanvasContext()
  return (
    <Menu trigger={<IconButton icon={Palette} label="Colour" />} align="start">
      {ANNOTATION_COLORS.map((color) => (
        <MenuItem key={color} onSelect={() => setAnnotationColor(context, color)}>
          <span className="swatch" data-color={color} /> {color.charAt(0).toUpperCase() + color.slice(1)}
        </MenuItem>
      ))}
    </Menu>
  )
}
