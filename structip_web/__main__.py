from structip_web.cli import main

main(prog_name="structip")
