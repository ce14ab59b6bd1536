"""Writes the documents that documents.rs reads, into the working directory."""

import datetime

import docx
import openpyxl
import pptx
from docx.oxml.ns import qn
from PIL import Image
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfgen.canvas import Canvas

FIRST = " ".join(
    f"Le café numéro {n} est très apprécié à Zürich." for n in range(1, 90)
)
ROWS = [["Région", "Note", "Prix"], ["Nord", "a | b", "1,50"], ["Sud", "été", "12,00"]]


def word() -> None:
    document = docx.Document()
    document.sections[0]._sectPr.find(qn("w:cols")).set(qn("w:num"), "2")
    document.sections[0].footer.paragraphs[0].text = "Draft"
    document.add_heading("Résumé", 1)
    paragraph = document.add_paragraph("Plain and ")
    paragraph.add_run("bold").bold = True
    paragraph.add_run(" words.")
    paragraph = document.add_paragraph("It is 10")
    paragraph.add_run("6").font.superscript = True
    paragraph.add_run(" in all.")
    for style in ("List Bullet", "List Number", "List Number"):
        document.add_paragraph("An item", style)
    document.add_heading("Prices", 2)
    table = document.add_table(4, 3, "Table Grid")
    for row, texts in zip(table.rows, ROWS, strict=False):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    for column in table.columns:
        column.width = 800_000
        for cell in column.cells:
            cell.width = column.width
    table.cell(3, 0).merge(table.cell(3, 1)).text = "Both"
    table.cell(3, 2).text = "13,50"
    document.add_paragraph(FIRST)
    document.save("word.docx")


def slides() -> None:
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text = "Résumé"
    slide.placeholders[1].text = "One\nTwo"
    slide.placeholders[1].text_frame.paragraphs[1].level = 1
    slide.notes_slide.notes_text_frame.text = "Speak up"
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    table = slide.shapes.add_table(3, 3, 0, 0, 6_000_000, 2_000_000).table
    for row, texts in zip(table.rows, ROWS, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    deck.save("slides.pptx")


def workbook() -> None:
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Été"
    sheet.append(["Sales"])
    sheet.merge_cells("A1:E1")
    sheet.append(["Région", "Code", "Day", "Price", "Twice"])
    sheet.append(["Nord", "007", datetime.date(2024, 2, 3), 0.1 + 0.2, "=D3*2"])
    sheet.append([None, "008", datetime.date(2024, 12, 31), 1250, "=D4*2"])
    sheet.merge_cells("A3:A4")
    other = book.create_sheet("Other")
    other.append(["at"])
    other.append([datetime.datetime.fromisoformat("2024-02-03T04:05:06")])
    book.save("book.xlsx")
    sheet["XFD1048576"] = 1
    book.save("vast.xlsx")


def pdfs() -> None:
    styles = getSampleStyleSheet()
    story = [
        platypus.Paragraph("Résumé", styles["Heading1"]),
        platypus.Table(ROWS, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")]),
        platypus.Paragraph("Prices", styles["Heading2"]),
        platypus.Table(ROWS),
        platypus.Paragraph(FIRST, styles["Normal"]),
        platypus.PageBreak(),
        platypus.Paragraph("The end.", styles["Normal"]),
    ]
    document = platypus.BaseDocTemplate("report.pdf")
    frames = [platypus.Frame(left, 50, 240, 740) for left in (50, 305)]
    document.addPageTemplates(platypus.PageTemplate(frames=frames))
    document.build(story)

    ledger = [["Text", "Debit", "Credit"], ["Rent", "5.00", ""], ["Pay", "", "9.00"]]
    table = platypus.Table(
        ledger, colWidths=100, style=[("ALIGN", (1, 1), (-1, -1), "RIGHT")]
    )
    million = platypus.Paragraph("It is 10<super>6</super> in all.", styles["Normal"])
    platypus.SimpleDocTemplate("ledger.pdf").build([table, million])

    across = Canvas("across.pdf")
    for line in range(3):
        across.drawString(
            50, 700 - 14 * line, f"this is line {line} of the left column"
        )
        across.drawString(
            320, 700 - 14 * line, f"this is line {line} of the right column"
        )
    across.save()
    locked = Canvas("locked.pdf", encrypt="password")
    locked.drawString(50, 700, "secret")
    locked.save()
    Image.new("RGB", (80, 80), "grey").save("scan.pdf")


word()
slides()
workbook()
pdfs()
