import { Palette } from "lucide-react"
import { COLORS } from "../model/frames"
import { IconButton } from "../ui/IconButton"
import { Menu, MenuItem } from "../ui/Menu"
import { paint } from "./annotating"
import { useDesk } from "./desk"

/** Colours the selected frames and notes. */
export function ColorMenu() {
  const desk = useDesk()
  return (
    <Menu trigger={<IconButton icon={Palette} label="Colour" />} align="start">
      {COLORS.map((color) => (
        <MenuItem key={color} onSelect={() => paint(desk, color)}>
          <span className="swatch" data-color={color} /> {color.charAt(0).toUpperCase() + color.slice(1)}
        </MenuItem>
      ))}
    </Menu>
  )
}
