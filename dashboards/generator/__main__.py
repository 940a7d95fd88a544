from dashboards.generator.files import FOLDER, generated_files

for name, text in generated_files().items():
    (FOLDER / name).write_text(text, encoding="utf-8")
