//! What is drawn on a page. Places are in points, from its top left corner.

use std::collections::HashSet;

use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps,
    InterpreterCache, InterpreterSettings, SoftMask, TransformExt,
    font::{self, GlyphRun},
    hayro_cmap::BfString,
    hayro_syntax::page::Page,
    interpret_page,
    kurbo::{BezPath, PathSeg, Point, Rect, Shape, Vec2},
};
use unicode_normalization::UnicodeNormalization;

/// The side of a glyph's square, in its own units.
const EM: f64 = 1000.0;

/// A filled rectangle that is no thicker than this is a line.
const THIN: f64 = 3.0;

/// One glyph. If it is turned, its place is as seen by someone who has turned the page to read it.
#[derive(Clone)]
pub(super) struct Glyph {
    pub(super) text: String,
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) baseline: f64,
    pub(super) size: f64,
    /// Where its middle is on the page itself.
    pub(super) middle: Point,
}

#[derive(Default)]
pub(super) struct Drawing {
    pub(super) glyphs: Vec<Glyph>,
    /// Lines that are level or upright, as rectangles with no thickness.
    pub(super) rules: Vec<Rect>,
    pub(super) has_pictures: bool,
    /// How many glyphs their fonts give no character for.
    pub(super) unknown: usize,
    /// Some programs make text bold by drawing it twice.
    drawn: HashSet<(String, i64, i64)>,
}

impl Drawing {
    pub(super) fn of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Self {
        let (width, height) = page.render_dimensions();
        let area = Rect::new(0.0, 0.0, width.into(), height.into());
        let transform = page.initial_transform(true).to_kurbo();
        let settings = InterpreterSettings::default();
        let mut context = Context::new(transform, area, cache, page.xref(), settings);
        let mut drawing = Self::default();
        interpret_page(page, &mut context, &mut drawing);
        drawing
    }

    fn add_rule(&mut self, area: Rect) {
        let middle = area.center();
        if area.height() <= THIN && area.width() > THIN {
            self.rules.push(Rect::new(area.x0, middle.y, area.x1, middle.y));
        } else if area.width() <= THIN && area.height() > THIN {
            self.rules.push(Rect::new(middle.x, area.y0, middle.x, area.y1));
        }
    }
}

/// A ligature such as `ﬁ` becomes its letters, so that a search finds the word.
fn characters(glyph: &font::Glyph<'_>) -> Option<String> {
    let text = match glyph.as_unicode()? {
        BfString::Char(character) => character.to_string(),
        BfString::String(text) => text,
    };
    let is_ligature = text.contains(|it| ('\u{fb00}'..='\u{fb06}').contains(&it));
    let text: String = if is_ligature { text.nfkc().collect() } else { text };
    Some(text.replace(char::is_control, " "))
}

impl<'a> Device<'a> for Drawing {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        for glyph in run.glyphs() {
            let transform = props.transform * glyph.transform();
            let origin = transform * Point::ZERO;
            let ahead = transform * Point::new(EM, 0.0) - origin;
            let up = transform * Point::new(0.0, EM) - origin;
            let size = up.length();
            if !(size > 0.0 && ahead.length() > 0.0 && origin.is_finite()) {
                continue;
            }
            let advance = match &**glyph {
                font::Glyph::Outline(outline) => outline.advance_width(),
                font::Glyph::Type3(drawn) => drawn.advance_width(),
            };
            let advance = ahead * advance.map_or(0.5, |units| f64::from(units) / EM);
            let text = characters(glyph).unwrap_or_else(|| {
                self.unknown += 1;
                char::REPLACEMENT_CHARACTER.to_string()
            });
            let step = size / 8.0;
            if !self.drawn.insert((
                text.clone(),
                (origin.x / step) as i64,
                (origin.y / step) as i64,
            )) {
                continue;
            }
            let along = ahead.normalize();
            let left = origin.to_vec2().dot(along);
            self.glyphs.push(Glyph {
                text,
                left,
                right: left + advance.length(),
                baseline: origin.to_vec2().dot(Vec2::new(-along.y, along.x)),
                size,
                middle: origin + advance / 2.0 + up / 3.0,
            });
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let path = props.transform * path;
        match mode {
            DrawMode::Invisible => {}
            DrawMode::Fill(_) => {
                let is_same_shape =
                    |_: &_, next: &_| !matches!(next, hayro_interpret::kurbo::PathEl::MoveTo(_));
                for shape in path.elements().chunk_by(is_same_shape) {
                    self.add_rule(shape.bounding_box());
                }
            }
            DrawMode::Stroke(_) | DrawMode::FillAndStroke(..) => {
                for segment in path.segments() {
                    if let PathSeg::Line(line) = segment {
                        self.add_rule(Rect::from_points(line.p0, line.p1));
                    }
                }
            }
        }
    }

    fn draw_image(&mut self, _: Image<'a, '_>, _: ImageDrawProps<'a>) {
        self.has_pictures = true;
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'a>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }

    fn pop_transparency_group(&mut self) {}
}
